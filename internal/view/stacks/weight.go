package stacks

import (
	"errors"
	"fmt"

	"github.com/kprof/kprof/internal/schema"
)

// Weight is what was measured in a stack.
type Weight struct {
	Samples  int64
	On       int64 // CPU time, or the event that took its place
	Off      int64 // nanoseconds spent off the CPU
	Runnable int64 // the part of Off that was spent waiting for a CPU; the rest was spent blocked
	Waits    int64 // how many waits began
	// CPUOnly is the part of Samples and On that comes from profiles recorded without waits. Wall time leaves it out.
	CPUOnly struct{ Samples, On int64 }
}

// Add adds another weight to this one.
func (w *Weight) Add(other Weight) {
	w.Samples += other.Samples
	w.On += other.On
	w.Off += other.Off
	w.Runnable += other.Runnable
	w.Waits += other.Waits
	w.CPUOnly.Samples += other.CPUOnly.Samples
	w.CPUOnly.On += other.CPUOnly.On
}

// Value chooses what a view weighs. The zero Value leaves the choice to Set.Choose.
type Value string

// The values, spelled as on the command line.
const (
	CPU    Value = "cpu" // or the event that took its place
	OffCPU Value = "off-cpu"
	Wall   Value = "wall"
)

// ParseValue checks the name of a Value.
func ParseValue(name string) (Value, error) {
	switch value := Value(name); value {
	case "", CPU, OffCPU, Wall:
		return value, nil
	}
	return "", fmt.Errorf("%q is not one of cpu, off-cpu and wall", name)
}

// Keep returns the part of a weight that this value counts.
func (v Value) Keep(w Weight) Weight {
	switch v {
	case OffCPU:
		return Weight{Off: w.Off, Runnable: w.Runnable, Waits: w.Waits}
	case Wall:
		return Weight{Samples: w.Samples - w.CPUOnly.Samples, On: w.On - w.CPUOnly.On, Off: w.Off, Runnable: w.Runnable, Waits: w.Waits}
	}
	return Weight{Samples: w.Samples, On: w.On}
}

// Of returns a weight as one number.
func (v Value) Of(w Weight) int64 {
	w = v.Keep(w)
	return w.On + w.Off
}

// Values lists what the set can be weighed by.
func (s *Set) Values() []Value {
	switch {
	case !s.HasOffCPU:
		return []Value{CPU}
	case s.Event.Unit != Nanoseconds:
		return []Value{CPU, OffCPU}
	}
	return []Value{CPU, OffCPU, Wall}
}

// Choose checks that the set can be weighed by a value. The default is CPU, unless there is only waiting to see.
func (s *Set) Choose(value Value) (Value, error) {
	switch {
	case value == "" && s.Total.On == 0 && s.Total.Off > 0:
		return OffCPU, nil
	case value == "" || value == CPU:
		return CPU, nil
	case !s.HasOffCPU:
		return "", errors.New("the profile has no off-CPU time; record it with --off-cpu")
	case value == Wall && s.Event.Unit != Nanoseconds:
		return "", fmt.Errorf("the profile counts %s, which cannot be added to waiting time; use --value cpu or off-cpu", s.Event.Name)
	}
	return value, nil
}

// Measure says what a value counts in this set.
func (s *Set) Measure(value Value) Measure {
	switch value {
	case OffCPU:
		return Measure{schema.TypeOffCPU, Nanoseconds}
	case Wall:
		return Measure{string(Wall), Nanoseconds}
	}
	return s.Event
}

// Share returns a weight as a fraction of the whole profile.
func (s *Set) Share(value Value, w Weight) float64 {
	return float64(value.Of(w)) / float64(max(value.Of(s.Whole), 1))
}
