package event

import (
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// origin ties Go's monotonic clock, which is read with no system call, to the kernel's.
var origin = sync.OnceValues(func() (goTime time.Time, kernelTime uint64) {
	// In a time namespace a process's clock is shifted, and the kernel's is not.
	var shift unix.Timespec
	offsets, _ := os.ReadFile("/proc/self/timens_offsets")
	_, _ = fmt.Sscanf(string(offsets), "monotonic %d %d", &shift.Sec, &shift.Nsec)

	// Preemption between the two readings would shift every time, so the closest of a few pairs is taken.
	closest := time.Hour
	for range 8 {
		var now unix.Timespec
		before := time.Now()
		_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // it cannot fail for this clock
		if gap := time.Since(before); gap < closest {
			closest, goTime, kernelTime = gap, before, uint64(now.Nano()-shift.Nano())
		}
	}
	return goTime, kernelTime
})

// Now reads the clock that events are stamped with.
func Now() uint64 {
	goTime, kernelTime := origin()
	return kernelTime + uint64(time.Since(goTime))
}

// WallTime converts an event's time.
func WallTime(at uint64) time.Time { return time.Now().Add(time.Duration(at - Now())) }
