package perfdata

import (
	"encoding/binary"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// readPerfClock returns the time by the clock that perf's records use, or false if this user may open no event.
// No system call reads that clock, so it has the kernel write a record: that of the mapping of the event's own buffer.
func readPerfClock() (now uint64, ok bool) {
	runtime.LockOSThread() // the event follows this thread
	defer runtime.UnlockOSThread()
	attr := unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_DUMMY, Size: uint32(unsafe.Sizeof(unix.PerfEventAttr{})), Sample_type: unix.PERF_SAMPLE_TIME,
		Bits: unix.PerfBitMmapData | unix.PerfBitSampleIDAll | unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv,
	}
	fd, err := unix.PerfEventOpen(&attr, 0, -1, -1, unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		return 0, false
	}
	defer unix.Close(fd)
	buffer, err := unix.Mmap(fd, 0, 2*os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return 0, false
	}
	defer unix.Munmap(buffer) //nolint:errcheck // it was just mapped
	record := buffer[os.Getpagesize():]
	size := binary.NativeEndian.Uint16(record[6:])
	if size == 0 {
		return 0, false
	}
	return binary.NativeEndian.Uint64(record[size-8:]), true
}
