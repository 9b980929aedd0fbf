// Goswitch grows goroutines' stacks, and has C call back into Go, for as long as its argument says.
package main

// void through_c(void);
import "C"

import (
	"os"
	"time"
)

var sink int

//go:noinline
func grow(depth int) int {
	var wide [200]int
	if wide[depth] = depth; depth == 0 {
		return 0
	}
	return grow(depth-1) + wide[sink&1]
}

//export calledBack
func calledBack() {
	for i := range 1000000 {
		sink += i
	}
}

func main() {
	duration, err := time.ParseDuration(os.Args[1])
	if err != nil {
		panic(err)
	}
	for end := time.Now().Add(duration); time.Now().Before(end); {
		C.through_c()
		for range 10 {
			done := make(chan int)
			go func() { done <- grow(150) }()
			<-done
		}
	}
}
