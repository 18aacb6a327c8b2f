// Goroutines that call one function flat out, by the protocol of workload.h.
package main

import (
	"fmt"
	"runtime"
	"sync"
	"time"
)

//go:noinline
func leaf(number int) int {
	return number * 3
}

// Its entry and its usual exit are both branches, which the kernel emulates: calls come fastest so.
//
//go:noinline
func push(number int) int {
	result := leaf(number)
	if result >= 0 {
		return result
	}
	return leaf(result) + 1
}

func work(count int) {
	var group sync.WaitGroup
	for i := 0; i < runtime.NumCPU(); i++ {
		group.Add(1)
		go func() {
			for call := count / runtime.NumCPU(); call > 0; call-- {
				push(call)
			}
			group.Done()
		}()
	}
	group.Wait()
}

func main() {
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
