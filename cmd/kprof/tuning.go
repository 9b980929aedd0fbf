package main

import (
	"fmt"
	"os"
	"runtime/debug"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/recorder"
)

// openRecorder opens a recorder, and tunes the garbage collector for it unless the user has set GOGC.
//
// While the recorder opens the heap only grows, so collections are made rare. Afterwards the heap is mostly
// long-lived tables, so Go's usual room for as much garbage again would be wasted.
func openRecorder(config recorder.Config) (*recorder.Recorder, error) {
	if os.Getenv("GOGC") != "" {
		return recorder.Open(config)
	}
	debug.SetGCPercent(400)
	ballast = make([]byte, 20<<20)
	rec, err := recorder.Open(config)
	debug.SetGCPercent(40)
	debug.FreeOSMemory()
	return rec, err
}

// ballast makes a small heap seem larger, which would otherwise be collected after every megabyte of garbage.
// It is never touched, so it takes no memory.
var ballast []byte //nolint:unused // only the garbage collector reads it

// viewMemory is the limit that limitMemoryOfView has set.
var viewMemory int64

// limitMemoryOfView has the garbage collector work harder, rather than let the heap double, once a view of small files
// has taken a lot of memory. Larger files soon lift the limit out of reach. It does nothing if the user has set GOMEMLIMIT.
func limitMemoryOfView(inputBytes int) {
	const base, small, perByte = 400e6, 1 << 20, 1000
	if limit := base + perByte*int64(max(inputBytes-small, 0)); limit > viewMemory && os.Getenv("GOMEMLIMIT") == "" {
		viewMemory = limit
		debug.SetMemoryLimit(limit)
	}
}

// samplingNiceness lets kprof drain its buffers on a busy machine. Among a thousand runnable threads,
// a reader of ordinary priority waits a second for its turn, and loses samples.
const samplingNiceness = -10

// timerSlack is how late the kernel may end a timed sleep. While any goroutine runs, Go's monitor thread
// would otherwise wake every 70 µs, and each time take a CPU from the work that is being profiled.
const timerSlack = time.Millisecond

// tuneThreads sets timerSlack, and sets samplingNiceness until restore is called, which may be done more than once.
// It does nothing without CAP_SYS_NICE, and keeps a niceness that the user has chosen.
// A child would inherit both, so start any command first.
func tuneThreads() (restore func()) {
	for tid := range ownThreads {
		_ = os.WriteFile(fmt.Sprintf("/proc/%d/timerslack_ns", tid), fmt.Append(nil, timerSlack.Nanoseconds()), 0)
	}
	const ordinary = 20 // as the system call gives niceness zero
	if priority, err := unix.Getpriority(unix.PRIO_PROCESS, os.Getpid()); err != nil || priority != ordinary {
		return func() {}
	}
	setNiceness(samplingNiceness)
	return func() { setNiceness(0) }
}

func setNiceness(niceness int) {
	for tid := range ownThreads {
		_ = unix.Setpriority(unix.PRIO_PROCESS, tid, niceness)
	}
}

// ownThreads yields kprof's threads. Linux keeps a niceness and a timer slack for each, which new threads inherit.
func ownThreads(yield func(tid int) bool) {
	threads, _ := os.ReadDir("/proc/self/task")
	for _, thread := range threads {
		if tid, err := strconv.Atoi(thread.Name()); err == nil && !yield(tid) {
			return
		}
	}
}
