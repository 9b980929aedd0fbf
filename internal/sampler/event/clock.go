package event

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Clock is the clock that events are stamped with.
type Clock interface {
	Now() uint64
	WallTime(at uint64) time.Time
}

// kernelClock ties Go's monotonic clock, which is read with no system call, to the kernel's.
type kernelClock struct {
	goTime     time.Time
	kernelTime uint64 // at goTime
}

// NewClock returns the running kernel's monotonic clock.
func NewClock() Clock {
	// In a time namespace a process's clock is shifted, and the kernel's is not.
	var shift unix.Timespec
	offsets, _ := os.ReadFile("/proc/self/timens_offsets")
	_, _ = fmt.Sscanf(string(offsets), "monotonic %d %d", &shift.Sec, &shift.Nsec)

	// Preemption between the two readings would shift every time, so the closest of a few pairs is taken.
	var clock kernelClock
	closest := time.Hour
	for range 8 {
		var now unix.Timespec
		before := time.Now()
		_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // it cannot fail for this clock
		if gap := time.Since(before); gap < closest {
			closest, clock = gap, kernelClock{before, uint64(now.Nano() - shift.Nano())}
		}
	}
	return clock
}

func (c kernelClock) Now() uint64 { return c.kernelTime + uint64(time.Since(c.goTime)) }

func (c kernelClock) WallTime(at uint64) time.Time {
	return time.Now().Add(time.Duration(at - c.Now()))
}
