// A goroutine that changes threads in the middle of its calls. The argument is their count.
package main

import (
	"os"
	"runtime"
	"strconv"
	
)

//go:noinline
func inner(number int) int {
	return number + 1
}

//go:noinline
func outer(number int) int {
	number = inner(number)
	runtime.Gosched()
	return inner(number)
}

func main() {
	count, _ := strconv.Atoi(os.Args[1])
	// These keep each thread on its CPU while the traced goroutine is away on the other.
	runtime.GOMAXPROCS(2)
	for i := 0; i < 2; i++ {
		go func() {
			for {
				runtime.Gosched()
			}
		}()
	}
	for call := 0; call < count; call++ {
		outer(call)
	}
}
