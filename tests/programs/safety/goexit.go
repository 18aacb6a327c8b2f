// A call that runtime.Goexit leaves has ended.
// build: go build -o prog $SRC
// trace: -f main.quit
// timed: main.quit 3
package main

import (
	"runtime"
	"time"
)

//go:noinline
func quit() {
	time.Sleep(time.Millisecond)
	runtime.Goexit()
}

func main() {
	others := runtime.NumGoroutine()
	for i := 0; i < 3; i++ {
		go quit()
	}
	for runtime.NumGoroutine() > others {
		time.Sleep(time.Millisecond)
	}
}
