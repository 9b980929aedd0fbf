package sampler

import (
	"encoding/binary"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/sampler/event"
)

var native = binary.LittleEndian

// parsePerfRecord returns false for a record that changes nothing of a process, such as a new thread's.
// A record is a header, a body and the time.
func parsePerfRecord(record []byte) (e event.SideBand, ok bool) {
	if len(record) < 16 {
		return e, false
	}
	kind, misc, body := native.Uint32(record), native.Uint16(record[4:]), record[8:len(record)-8]
	e.Time = native.Uint64(record[len(record)-8:])
	word := func(at int) uint32 { return native.Uint32(body[at:]) }
	long := func(at int) uint64 { return native.Uint64(body[at:]) }

	switch {
	case kind == unix.PERF_RECORD_MMAP2 && len(body) >= 64:
		e.Kind, e.PID, e.Name = event.Map, word(0), unix.ByteSliceToString(body[64:])
		e.Region = event.Region{Start: long(8), End: long(8) + long(16), Offset: long(24), Device: unix.Mkdev(word(32), word(36)), Inode: long(40)}
		return e, e.PID != 0 && e.Start < e.End

	case kind == unix.PERF_RECORD_COMM && len(body) >= 8:
		e.Kind, e.PID, e.Name = event.Rename, word(0), unix.ByteSliceToString(body[8:])
		if misc&unix.PERF_RECORD_MISC_COMM_EXEC != 0 {
			e.Kind = event.Exec
		}
		return e, e.PID != 0 && e.PID == word(4)

	case (kind == unix.PERF_RECORD_FORK || kind == unix.PERF_RECORD_EXIT) && len(body) >= 16:
		e.Kind, e.PID, e.Parent = event.Fork, word(0), word(4)
		if kind == unix.PERF_RECORD_EXIT {
			e.Kind = event.Exit
		}
		return e, e.PID != 0 && e.PID == word(8)

	case kind == unix.PERF_RECORD_KSYMBOL && len(body) >= 16:
		e.Kind, e.Name = event.StubAdded, unix.ByteSliceToString(body[16:])
		e.Start, e.End = long(0), long(0)+uint64(word(8))
		if native.Uint16(body[14:])&unix.PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER != 0 {
			e.Kind = event.CodeRemoved
		} else if native.Uint16(body[12:]) == unix.PERF_RECORD_KSYMBOL_TYPE_BPF {
			e.Kind = event.BPFAdded
		}

	case kind == unix.PERF_RECORD_THROTTLE:
		e.Kind, e.Start = event.Throttled, e.Time
	case kind == unix.PERF_RECORD_UNTHROTTLE:
		e.Kind, e.End = event.Throttled, e.Time
	default:
		return e, false
	}
	return e, true
}
