package recorder

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// With a thousand runnable threads, a reader of ordinary priority waits a second for its turn, and loses samples.
const samplingNiceness = -10

// raisePriority does nothing without CAP_SYS_NICE, or where the user has chosen a niceness.
func raisePriority() (restore func()) {
	const ordinary = 20 // as the system call gives niceness zero
	if priority, err := unix.Getpriority(unix.PRIO_PROCESS, os.Getpid()); err != nil || priority != ordinary {
		return func() {}
	}
	setNiceness(samplingNiceness)
	return func() { setNiceness(0) }
}

// Niceness belongs to each thread, and new threads inherit it.
func setNiceness(niceness int) {
	threads, _ := os.ReadDir("/proc/self/task")
	for _, thread := range threads {
		if tid, err := strconv.Atoi(thread.Name()); err == nil {
			_ = unix.Setpriority(unix.PRIO_PROCESS, tid, niceness)
		}
	}
}
