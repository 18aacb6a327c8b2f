// Spends its time in a leaf without a frame, in a goroutine, and in the allocator;
// or, given an argument, on the system stack.
package main

import (
	"os"
	"runtime"
	"time"
)

var kept [][]byte

//go:noinline
func leaf(n int) int {
	for i := 0; i < 100000; i++ {
		n = n*31 + i
	}
	return n
}

//go:noinline
func caller(n int) int {
	for i := 0; i < 100; i++ {
		kept = append(kept[:i%2], make([]byte, 1000))
	}
	return leaf(n) + 1
}

//go:noinline
func onSystemStack() {
	runtime.GOMAXPROCS(1) // or most of the time goes in stopping the world
	var statistics runtime.MemStats
	for start := time.Now(); time.Since(start) < time.Second; {
		runtime.ReadMemStats(&statistics)
	}
}

func work(done chan int) {
	n := 0
	for start := time.Now(); time.Since(start) < time.Second; {
		n = caller(n)
	}
	done <- n
}

func main() {
	if len(os.Args) > 1 {
		onSystemStack()
		return
	}
	done := make(chan int)
	go work(done)
	<-done
}
