package main

import (
	"os"
	"runtime/debug"
	"strconv"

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

// tuneThreads relaxes Go's monitor, and gives the process samplingNiceness until restore is called, which may be done more than once.
// Both need CAP_SYS_NICE, and a niceness that the user has chosen stays. A child would inherit it, so start any command first.
func tuneThreads() (restore func()) {
	relaxMonitor()
	const ordinary = 20 // as the system call gives niceness zero
	if priority, err := unix.Getpriority(unix.PRIO_PROCESS, os.Getpid()); err != nil || priority != ordinary {
		return func() {}
	}
	setNiceness(samplingNiceness)
	return func() { setNiceness(0) }
}

// relaxMonitor gives a timer slack of 1 ms to Go's monitor, which is the second thread of every Go process. While any goroutine runs,
// it would otherwise wake every 70 µs, and each time take a CPU from the work that is being profiled.
// The other threads get none: they would wake just after the sampling ticks, and kprof would see too little of its own time.
func relaxMonitor() {
	if threads := ownThreads(); len(threads) > 1 {
		_ = os.WriteFile("/proc/"+threads[1]+"/timerslack_ns", []byte("1000000"), 0)
	}
}

// setNiceness sets every thread, because Linux keeps a niceness for each. New threads inherit it.
func setNiceness(niceness int) {
	for _, thread := range ownThreads() {
		if tid, err := strconv.Atoi(thread); err == nil {
			_ = unix.Setpriority(unix.PRIO_PROCESS, tid, niceness)
		}
	}
}

// ownThreads returns the IDs of kprof's threads, oldest first.
func ownThreads() []string {
	folder, err := os.Open("/proc/self/task")
	if err != nil {
		return nil
	}
	defer folder.Close()
	threads, _ := folder.Readdirnames(0)
	return threads
}
