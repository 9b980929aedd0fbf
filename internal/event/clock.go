package event

import (
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// In a time namespace a process's monotonic clock is shifted, and the kernel's is not.
var namespaceShift = sync.OnceValue(func() int64 {
	var seconds, nanoseconds int64
	offsets, _ := os.ReadFile("/proc/self/timens_offsets")
	_, _ = fmt.Sscanf(string(offsets), "monotonic %d %d", &seconds, &nanoseconds)
	return seconds*1e9 + nanoseconds
})

// Now reads the clock that events are stamped with.
func Now() uint64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // it cannot fail for this clock
	return uint64(now.Nano() - namespaceShift())
}

// WallTime converts an event's time.
func WallTime(at uint64) time.Time { return time.Now().Add(time.Duration(at - Now())) }
