// Encodes and decodes JSON records, by the protocol of workload.h.
package main

import (
	"encoding/json"
	"fmt"
	"runtime/debug"
	"time"
)

type record struct {
	Name  string
	Sizes []int
}

func work(count int) {
	for i := 0; i < count; i++ {
		text, _ := json.Marshal(record{fmt.Sprint("key", i), []int{i, 2 * i}})
		if err := json.Unmarshal(text, new(record)); err != nil {
			panic(err)
		}
	}
}

func main() {
	// The collector walks stacks, and crashes on finding bpftrace's uretprobe in one.
	debug.SetGCPercent(-1)
	for {
		var count int
		if _, err := fmt.Scanln(&count); err != nil {
			return
		}
		began := time.Now()
		work(count)
		fmt.Println(time.Since(began).Nanoseconds())
	}
}
