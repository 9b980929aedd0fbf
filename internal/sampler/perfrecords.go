package sampler

import (
	"encoding/binary"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/sampler/event"
)

var native = binary.LittleEndian

// parsePerfRecord returns false for a record that changes nothing of a process, such as a new thread's.
// A record is a header, a body and the time.
func parsePerfRecord(record []byte) (change event.Change, ok bool) {
	if len(record) < 16 {
		return change, false
	}
	kind, misc, body := native.Uint32(record), native.Uint16(record[4:]), record[8:len(record)-8]
	change.Time = native.Uint64(record[len(record)-8:])
	word := func(at int) uint32 { return native.Uint32(body[at:]) }
	long := func(at int) uint64 { return native.Uint64(body[at:]) }

	switch {
	case kind == unix.PERF_RECORD_MMAP2 && len(body) >= 64:
		change.Kind, change.PID, change.Name = event.Map, word(0), unix.ByteSliceToString(body[64:])
		change.Region = event.Region{Start: long(8), End: long(8) + long(16), Offset: long(24), Device: unix.Mkdev(word(32), word(36)), Inode: long(40)}
		return change, change.PID != 0 && change.Start < change.End

	case kind == unix.PERF_RECORD_COMM && len(body) >= 8:
		change.Kind, change.PID, change.Name = event.Rename, word(0), unix.ByteSliceToString(body[8:])
		if misc&unix.PERF_RECORD_MISC_COMM_EXEC != 0 {
			change.Kind = event.Exec
		}
		return change, change.PID != 0 && change.PID == word(4)

	case (kind == unix.PERF_RECORD_FORK || kind == unix.PERF_RECORD_EXIT) && len(body) >= 16:
		change.Kind, change.PID, change.Parent = event.Fork, word(0), word(4)
		if kind == unix.PERF_RECORD_EXIT {
			change.Kind = event.Exit
		}
		return change, change.PID != 0 && change.PID == word(8)

	case kind == unix.PERF_RECORD_KSYMBOL && len(body) >= 16:
		change.Kind, change.Name = event.StubAdded, unix.ByteSliceToString(body[16:])
		change.Start, change.End = long(0), long(0)+uint64(word(8))
		if native.Uint16(body[14:])&unix.PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER != 0 {
			change.Kind = event.CodeRemoved
		} else if native.Uint16(body[12:]) == unix.PERF_RECORD_KSYMBOL_TYPE_BPF {
			change.Kind = event.BPFAdded
		}

	case kind == unix.PERF_RECORD_THROTTLE:
		change.Kind, change.Start = event.Throttled, change.Time
	case kind == unix.PERF_RECORD_UNTHROTTLE:
		change.Kind, change.End = event.Throttled, change.Time
	default:
		return change, false
	}
	return change, true
}
