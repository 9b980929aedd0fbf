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

// Change compares one row in two recordings. Its amounts are rates, per second of wall time, unless Comparison.OfTotals.
type Change struct {
	Old, New float64
	Noise    float64 // the greatest difference that chance explains
}

// Delta is positive for what got dearer.
func (c Change) Delta() float64 { return c.New - c.Old }

// WithinNoise reports whether sampling alone may have made the difference.
func (c Change) WithinNoise() bool { return math.Abs(c.Delta()) <= c.Noise }

// Compare checks that two sets can be compared by a value, which is named as for Set.Choose.
func Compare(before, after *Set, name Value) (*Comparison, error) {
	if name == "" {
		shared := slices.DeleteFunc(append([]Value{after.preferred}, after.Values()...), func(v Value) bool { return !before.Has(v) || !after.Has(v) })
		if len(shared) == 0 {
			return nil, differentEvents(before.Measure(before.preferred), after.Measure(after.preferred))
		}
		name = shared[max(slices.IndexFunc(shared, func(v Value) bool { return v.Of(before.Total) > 0 || v.Of(after.Total) > 0 }), 0)]
	}
	oldValue, err := before.Choose(name)
	if err != nil {
		return nil, fmt.Errorf("old: %w", err)
	}
	value, err := after.Choose(name)
	if err != nil {
		return nil, fmt.Errorf("new: %w", err)
	}
	switch {
	case before.Measure(value) != after.Measure(value) && before.HasSamples && after.HasSamples &&
		(before.Event.Name == schema.TypeSamples || after.Event.Name == schema.TypeSamples):
		return nil, errors.New("one profile has nothing but counts of samples; compare those with --value samples")
	case oldValue != value || before.Measure(value) != after.Measure(value):
		return nil, differentEvents(before.Measure(before.preferred), after.Measure(after.preferred))
	case before.untimed || after.untimed || before.Duration <= 0 || after.Duration <= 0:
		before, after = new(*before), new(*after)
		before.asTotal, after.asTotal = true, true
		return &Comparison{before, after, value}, nil
	case min(before.Seconds(value), after.Seconds(value)) > 0:
		return &Comparison{before, after, value}, nil
	case before.to != 0 || after.to != 0:
		return nil, errors.New("one side recorded nothing in that range, so it has no rates; give another --from or --to")
	}
	return nil, fmt.Errorf("the profiles with %s last no time at all, so they have no rates; record again", after.Measure(value).Title())
}

// OfTotals reports whether the amounts are totals and not rates, because a side does not say how long it was recorded.
func (c *Comparison) OfTotals() bool { return c.New.asTotal }

func differentEvents(before, after Measure) error {
	return fmt.Errorf("the old profile measures %s and the new one %s; record both with the same --event", before.Title(), after.Title())
}

// Values lists what both sets can be weighed by.
func (c *Comparison) Values() []Value {
	return slices.DeleteFunc(c.New.Values(), func(v Value) bool {
		return !c.Old.Has(v) || c.Old.Measure(v) != c.New.Measure(v) || min(c.Old.Seconds(v), c.New.Seconds(v)) <= 0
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
	if oldGrain, newGrain := c.Old.Grain(c.Value), c.New.Grain(c.Value); c.Value.HasNoise() {
		// With a grain g, a rate r has the variance r*g. The pooled rate is (old/oldGrain + new/newGrain) / (1/oldGrain + 1/newGrain).
		oldRate, newRate := float64(c.Value.sampled(before))/c.Old.Seconds(c.Value), float64(c.Value.sampled(after))/c.New.Seconds(c.Value)
		change.Noise = NoiseSigmas * math.Sqrt(oldRate*newGrain+newRate*oldGrain)
		// A few samples are far from normally distributed, and one alone must never be a change.
		if change.Noise > 0 {
			change.Noise += max(oldGrain, newGrain)
		}
	}
	return change
}

// HasNoise reports whether a comparison estimates noise for the value. It does not for waits.
func (v Value) HasNoise() bool { return !v.IsWaiting() }

// sampled returns the part of a kept weight that comes from counting samples.
func (v Value) sampled(w Weight) int64 {
	if v == Wall {
		return w.On
	}
	return v.Of(w)
}

// Grain is the rate that one sample stands for, among the profiles that a value counts.
func (s *Set) Grain(value Value) float64 {
	worth := 1.0
	if value == CPU || value == Wall {
		worth = float64(max(s.Period, 1))
	}
	if whole := value.Keep(s.All); whole.Samples > 0 {
		worth = float64(value.sampled(whole)) / float64(whole.Samples)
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
