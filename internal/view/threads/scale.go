package threads

import (
	"time"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/wording"
)

// A browser loads a few million samples. Those that were really taken are kept up to the first limit, and others are made up to the second.
const maxTaken, maxMade = 4 << 20, 200_000

// scale turns amounts into samples that all stand for the same, since the format has no weights.
type scale struct {
	value   stacks.Value
	measure stacks.Measure
	// bySamples says that the amounts are the samples that were taken, as they are in folded stacks.
	bySamples bool
	unit      int64
	worth     time.Duration // of a sample, if the value is a time
	carried   int64
}

func newScale(set *stacks.Set, value stacks.Value) *scale {
	s := &scale{value: value, measure: set.Measure(value), unit: 1}
	s.bySamples = value == stacks.Samples || value == stacks.CPU && set.HasSamples && !schema.IsPacedCounter(set.Event.Name)
	total, limit, isTime := s.amountOf(set.Total), int64(maxMade), s.measure.Unit == stacks.Nanoseconds
	if s.bySamples {
		limit = maxTaken
	} else if isTime {
		// A millisecond is fine enough, unless there is little time in all.
		for s.unit = int64(time.Millisecond); s.unit > int64(time.Microsecond) && total/s.unit < 1000; {
			s.unit /= 10
		}
	}
	for total/s.unit > limit {
		s.unit *= 10
	}
	if isTime && total > 0 {
		s.worth = time.Duration(float64(value.Of(set.Total)) / float64(total) * float64(s.unit))
	}
	// Starting from a half makes take round to the nearest.
	s.carried = s.unit / 2
	return s
}

func (s *scale) describe() string {
	if s.bySamples {
		return wording.Count(s.unit, "sample")
	}
	return wording.Phrase(s.measure, s.unit)
}

func (s *scale) interval() time.Duration {
	if s.worth < time.Microsecond {
		return time.Millisecond
	}
	return s.worth
}

func (s *scale) amountOf(w stacks.Weight) int64 {
	if s.bySamples {
		return s.value.Keep(w).Samples
	}
	return s.value.Of(w)
}

// amountAt returns what a moment of a stack has of the value, within a range of time.
func (s *scale) amountAt(stack *stacks.Stack, m stacks.Moment, from, to time.Duration) int64 {
	switch whole := s.amountOf(stack.Weight); {
	case whole == 0:
		return 0
	case s.bySamples:
		return m.Samples
	case s.value != s.value.Main():
		return m.Count
	case s.value != stack.Event && s.value != stacks.Wall:
		// Another tool's rows may have several values, and moments hold only the first. The others are taken to follow it.
		return int64(float64(whole) * float64(m.Amount) / float64(max(stack.Event.Of(stack.Weight), 1)))
	}
	return m.Within(from, to)
}

// take returns the samples for an amount. What is left over goes to the next, so that rounding does not change the sum.
func (s *scale) take(amount int64) (samples int64) {
	s.carried += amount
	samples, s.carried = s.carried/s.unit, s.carried%s.unit
	return samples
}

func (s *scale) cpuTime(stack *stacks.Stack) time.Duration {
	if stack.Event != stacks.CPU {
		return 0
	}
	return s.worth
}
