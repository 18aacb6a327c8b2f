// Go passes parameters in registers of its own, and a string as a pointer and a length.
package main

import "os"

var sink int

//go:noinline
func lookup(key string, limit int32, exact bool) int {
	if exact {
		sink = len(key) + int(limit) + int(key[0])
	}
	return 18
}

func main() {
	lookup(string([]byte("user:1234"))[:4+len(os.Args)], -3, true)
}
