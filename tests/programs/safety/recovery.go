// Goroutines change threads, grow their stacks, and leave frames by a panic that is recovered.
// build: go build -o prog $SRC
// build: go build -ldflags=-s -o prog2 $SRC
// trace: -f 'main.guarded,main.(*job).run,main.large'
// timed: main.guarded 40, main.(*job).run 40, main.large 40
// method: main.large exits
package main

import (
	"fmt"
	"time"
)

type job struct{ n int }

//go:noinline
func large(n int) int {
	var pad [20000]int
	pad[n] = n
	time.Sleep(time.Millisecond)
	return pad[n/2]
}

//go:noinline
func (j *job) run() int {
	if large(j.n); j.n%2 == 1 {
		panic("odd")
	}
	return j.n
}

//go:noinline
func guarded(n int) (result int) {
	defer func() {
		if recover() != nil {
			result = -1
		}
	}()
	return (&job{n}).run()
}

func main() {
	results := make(chan int)
	for worker := 0; worker < 4; worker++ {
		go func() {
			sum := 0
			for n := 0; n < 10; n++ {
				sum += guarded(n)
			}
			results <- sum
		}()
	}
	fmt.Println(<-results + <-results + <-results + <-results)
}
