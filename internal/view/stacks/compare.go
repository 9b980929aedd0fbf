package stacks

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/kprof/kprof/internal/schema"
)

// NoiseSigmas is how many standard deviations a difference must exceed to be more than sampling noise.
// Two would be too few: a table has many rows, and one unchanged row in twenty would be marked as changed.
const NoiseSigmas = 3

// Comparison sets two recordings side by side as rates, so their lengths and frequencies may differ.
type Comparison struct {
	Old, New *Set
	Value    Value
}

// Change compares one row in two recordings. Its amounts are rates, per second of wall time.
type Change struct {
	Old, New float64
	Noise    float64 // the greatest difference that chance explains
}

// Delta is positive for what got dearer.
func (c Change) Delta() float64 { return c.New - c.Old }

// WithinNoise reports whether sampling alone may have made the difference.
func (c Change) WithinNoise() bool { return math.Abs(c.Delta()) <= c.Noise }

// Compare checks that two sets can be compared by a value.
func Compare(before, after *Set, value Value) (*Comparison, error) {
	if before.Event != after.Event {
		return nil, fmt.Errorf("the old profile measures %s and the new one %s; record both with the same --event",
			before.Event.Title(), after.Event.Title())
	}
	if before.untimed || after.untimed || before.Duration <= 0 || after.Duration <= 0 {
		return nil, errors.New("a profile does not say how long it was recorded, so it has no rates; compare it with go tool pprof -diff_base")
	}
	if value == "" {
		value = CPU
	}
	if _, err := before.Choose(value); err != nil {
		return nil, fmt.Errorf("old: %w", err)
	}
	if _, err := after.Choose(value); err != nil {
		return nil, fmt.Errorf("new: %w", err)
	}
	c := &Comparison{before, after, value}
	if !slices.Contains(c.Values(), value) {
		return nil, errors.New("the profiles with off-CPU time last no time at all, so they have no rates; record again with --off-cpu")
	}
	return c, nil
}

// Values lists what both sets can be weighed by.
func (c *Comparison) Values() []Value {
	return slices.DeleteFunc(c.New.Values(), func(v Value) bool {
		return !slices.Contains(c.Old.Values(), v) || min(c.Old.Seconds(v), c.New.Seconds(v)) <= 0
	})
}

// Change compares a weight in the old set with one in the new.
//
// If nothing changed, both counts of samples are Poisson with one rate, which is best estimated from both together.
// Waits are timed rather than counted, and add no noise here.
func (c *Comparison) Change(before, after Weight) Change {
	before, after = c.Value.Keep(before), c.Value.Keep(after)
	change := Change{
		Old: float64(c.Value.Of(before)) / c.Old.Seconds(c.Value),
		New: float64(c.Value.Of(after)) / c.New.Seconds(c.Value),
	}
	if oldGrain, newGrain := c.Old.Grain(c.Value), c.New.Grain(c.Value); c.Value != OffCPU {
		// With a grain g, a rate r has the variance r*g. The pooled rate is (old/oldGrain + new/newGrain) / (1/oldGrain + 1/newGrain).
		oldRate, newRate := float64(before.On)/c.Old.Seconds(c.Value), float64(after.On)/c.New.Seconds(c.Value)
		change.Noise = NoiseSigmas * math.Sqrt(oldRate*newGrain+newRate*oldGrain)
		// A few samples are far from normally distributed, and one alone must never be a change.
		if change.Noise > 0 {
			change.Noise += max(oldGrain, newGrain)
		}
	}
	return change
}

// Grain is the rate that one sample stands for, among the profiles that a value counts.
func (s *Set) Grain(value Value) float64 {
	worth := float64(max(s.Period, 1))
	if whole := value.Keep(s.Whole); whole.Samples > 0 {
		worth = float64(whole.On) / float64(whole.Samples)
	}
	return worth / s.Seconds(value)
}

// Portable reduces a function to what stays the same between builds, in which it may move to another module,
// and its binary may take a new version's name.
func (f Function) Portable() Function {
	if f.InKernel() {
		f.Module = schema.ModuleCore
	}
	f.Binary = ""
	return f
}

// Through narrows a comparison to the stacks that pass through a module, which one side may lack.
func (c *Comparison) Through(module string) (*Comparison, error) {
	narrowed := &Comparison{c.Old.Through(module), c.New.Through(module), c.Value}
	if len(narrowed.Old.Stacks)+len(narrowed.New.Stacks) == 0 {
		return nil, NoSuchModule(module, c.Old, c.New)
	}
	if len(narrowed.New.Stacks) == 0 {
		narrowed.New.Module = narrowed.Old.Module
	}
	return narrowed, nil
}
