// Gowork uses CPU in inlined calls, in a function with no frame, and in the runtime.
package main

import "time"

var (
	sink    uint64
	garbage []*[64]byte
)

func mix(x uint64) uint64 { return x*6364136223846793005 + x>>7 }

//go:noinline
func frameless(x uint64) uint64 {
	for range 100000 {
		x = mix(x)
	}
	return x
}

//go:noinline
func compute() { sink = frameless(sink + 1) }

//go:noinline
func allocate() {
	garbage = garbage[:0]
	for range 2000 {
		garbage = append(garbage, new([64]byte))
	}
}

func main() {
	for end := time.Now().Add(time.Second); time.Now().Before(end); {
		compute()
		allocate()
	}
}
