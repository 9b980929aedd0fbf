package schema

import "strings"

// The events that have sample types and labels of their own.
const (
	EventClock  = "cpu-clock"
	EventLocks  = "locks"
	EventAllocs = "allocs"
	EventPages  = "pages"
)

// The value types of those events. Where an event has two, the first is its main one.
var (
	CPU          = ValueType{TypeCPU, "nanoseconds"}
	LockWait     = ValueType{"lock_wait", "nanoseconds"}
	LockWaits    = ValueType{"lock_waits", "count"}
	AllocSpace   = ValueType{"alloc_space", "bytes"}
	AllocObjects = ValueType{"alloc_objects", "count"}
	PageSpace    = ValueType{"page_space", "bytes"}
)

// Labels of their rows. A lock's row also has LabelWaitLength.
const (
	LabelLock      = "lock" // left out if the lock has no name
	LabelLockKind  = "lock_kind"
	LabelLockState = "lock_state"
	// LabelLockSource is LockFromStack on a row that no tracepoint reported, and is otherwise left out.
	LabelLockSource = "lock_source"
	LabelHolder     = "holder"
	LabelHolderPID  = "holder_pid"
	LabelSlab       = "slab"
)

// SlabLarge is the value of LabelSlab for an allocation that is too large for any cache, and is given whole pages.
const SlabLarge = "[large]"

// Values of LabelLockState and LabelLockSource.
const (
	LockSpinning  = "spinning"
	LockSleeping  = "sleeping"
	LockFromStack = "stack"
)

// TypeOfEvent returns the main sample type of an event that is spelled as for -e: kmalloc for kmem:kmalloc, and cycles for cycles:k.
// Where two events of one recording would share a type, each has its whole spelling as its type instead.
func TypeOfEvent(event string) string {
	event, _ = CutModes(event)
	switch event {
	case EventClock:
		return TypeCPU
	case EventLocks:
		return LockWait.Type
	case EventAllocs:
		return AllocSpace.Type
	case EventPages:
		return PageSpace.Type
	}
	return event[strings.LastIndexByte(event, ':')+1:]
}

// CutModes takes the letters that choose kernel or user mode, as in cycles:k, off the spelling of an event.
func CutModes(event string) (name, modes string) {
	if i := strings.LastIndexByte(event, ':'); i > 0 && i < len(event)-1 && strings.Trim(event[i+1:], "ku") == "" {
		return event[:i], event[i+1:]
	}
	return event, ""
}

// IsPacedCounter reports whether a sample type is that of a perf event whose samples kprof weighs itself, so that they differ widely in worth.
func IsPacedCounter(sampleType string) bool {
	switch sampleType {
	case "minor-faults", "major-faults", "context-switches", "cpu-migrations", "cgroup-switches", "alignment-faults", "emulation-faults":
		return true
	}
	return false
}
