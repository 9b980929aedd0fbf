package stacks

import "github.com/kprof/kprof/internal/schema"

// Value chooses what a view weighs: one of the constants, or the name of any other sample type, such as kmalloc.
// Set.Choose turns what a user typed into a Value. The zero Value leaves the choice to it.
type Value string

// The values that the views know by name.
const (
	CPU    Value = "cpu" // or the perf event that took its place
	OffCPU Value = "off-cpu"
	Wall   Value = "wall"
	Locks  Value = "lock_wait"
	Allocs Value = "alloc_space"
	Pages  Value = "page_space"

	// These weigh by the count that goes with OffCPU, Locks and Allocs, and by the samples of all events.
	Waits        Value = schema.TypeWaits
	LockWaits    Value = "lock_waits"
	AllocObjects Value = "alloc_objects"
	Samples      Value = schema.TypeSamples
)

// Main returns the value whose count this one is, or else the value itself.
func (v Value) Main() Value {
	switch v {
	case Waits:
		return OffCPU
	case LockWaits:
		return Locks
	case AllocObjects:
		return Allocs
	}
	return v
}

// IsWaiting reports whether the value weighs nothing but waits, off the CPU or for locks.
func (v Value) IsWaiting() bool { return v.Main() == OffCPU || v.Main() == Locks }

// hasLengths reports whether the lengths of waits describe the value.
func (v Value) hasLengths() bool { return v.IsWaiting() || v == Wall }

// Keep returns the part of a weight that this value counts. Its Samples are those of the value's own event.
func (v Value) Keep(w Weight) Weight {
	switch v.Main() {
	case CPU, "":
		return Weight{Samples: w.Samples, On: w.On}
	case OffCPU:
		return Weight{Off: w.Off, Runnable: w.Runnable, Waits: w.Waits}
	case Wall:
		return Weight{Samples: w.Samples - w.CPUOnly.Samples, On: w.On - w.CPUOnly.On, Off: w.Off, Runnable: w.Runnable, Waits: w.Waits}
	case Samples:
		all := w.Samples + w.other.samples
		for _, event := range w.rest() {
			all += event.samples
		}
		return Weight{Samples: all}
	}
	event := w.event(v.Main())
	return Weight{Samples: event.samples, other: event}
}

// Of returns a weight as one number, in the unit that Set.Measure gives.
func (v Value) Of(w Weight) int64 {
	switch v {
	case CPU, "":
		return w.On
	case OffCPU:
		return w.Off
	case Wall:
		return w.On - w.CPUOnly.On + w.Off
	case Waits, LockWaits, AllocObjects:
		return v.Count(w)
	case Samples:
		return v.Keep(w).Samples
	}
	return w.event(v).amount
}

// Count returns how many waits or objects are behind a weight, or 0 for a value that has no such count.
func (v Value) Count(w Weight) int64 {
	if v.Main() == OffCPU || v == Wall {
		return w.Waits
	}
	return w.event(v.Main()).count
}

// Share returns a weight as a fraction of Whole.
func (s *Set) Share(value Value, w Weight) float64 {
	return float64(value.Of(w)) / float64(max(value.Of(s.Whole), 1))
}
