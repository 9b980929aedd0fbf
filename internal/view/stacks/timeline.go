package stacks

import (
	"cmp"
	"slices"
	"time"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/schema"
)

// Moment is what a stack's event did in one About.TimeStep, or one long wait.
type Moment struct {
	Start time.Duration // since Set.Start
	// Length is how long a wait lasted, and Amount is spread evenly over it. It is 0 for short waits and for other events.
	// It exceeds Amount where several stacks share one wait.
	Length time.Duration
	Amount int64 // of Stack.Event
	// Count is the waits or objects behind Amount.
	Count, Samples int64
	bucket         int64         // the label wait_length, or -1
	before         time.Duration // how long a wait had lasted when its profile began
}

// End is when a long wait was over. For any other moment it is Start.
func (m Moment) End() time.Duration { return m.Start + m.Length }

// Within returns the part of Amount that falls from one time up to, but not including, another.
func (m Moment) Within(from, to time.Duration) int64 {
	switch overlap := min(m.End(), to) - max(m.Start, from); {
	case m.Length == 0 && from <= m.Start && m.Start < to, m.Length > 0 && overlap == m.Length:
		return m.Amount
	case overlap <= 0:
		return 0
	case m.Amount == int64(m.Length):
		return int64(overlap)
	default:
		return int64(float64(m.Amount) * float64(overlap) / float64(m.Length))
	}
}

func (m Moment) overlaps(from, to time.Duration) bool {
	return m.Start < to && (m.Start >= from || m.End() > from)
}

// span is the time that a profile with a timeline covers, and the values that it has.
type span struct {
	start, length time.Duration
	values        []Value
}

// HasTimeline reports whether every stack has its Moments, as it does when all the profiles were recorded with --timeline.
func (a *About) HasTimeline() bool { return a.timelines > 0 && a.noTimelines == 0 }

// Span is the time from the start of the first profile to the end of the last. Every Moment starts within it.
func (a *About) Span() time.Duration { return cmp.Or(a.End.Sub(a.Start), a.Duration) }

// clock reads the times of one profile's rows.
type clock struct {
	start, length, step time.Duration
	waits               map[waitKey]share
}

// waitKey is what the rows that share one long wait have in common.
type waitKey struct {
	event      Value
	tid, start int64
}

type share struct{ amount, count int64 }

// longWait returns the key of a row that is a long wait, or part of one.
func (k *clock) longWait(sample *profile.Sample, event Value) (key waitKey, isLong bool) {
	if !event.IsWaiting() {
		return key, false
	}
	key.event = event
	key.tid, _ = numberLabel(sample, schema.LabelTID)
	if key.start, isLong = numberLabel(sample, schema.LabelWaitStart); !isLong {
		key.start, _ = numberLabel(sample, schema.LabelTime)
		bucket, known := numberLabel(sample, schema.LabelWaitLength)
		isLong = !known || schema.IsLongWait(bucket, k.step)
	}
	return key, isLong
}

// newClock returns nil for a profile with no timeline.
func (a *About) newClock(p pprof.Stream, survey *pprof.Survey, c *columns, notes *schema.Notes) *clock {
	step, err := time.ParseDuration(notes.Value(schema.KeyTimeStep))
	timed := err == nil || survey.HasTimes
	if !timed && survey.Samples > 0 {
		a.noTimelines++
		return nil
	}
	duration := time.Duration(min(max(p.DurationNanos, 0), maxTotal))
	k := &clock{time.Duration(p.TimeNanos), notes.Extent(duration), max(step, schema.TimeStep), map[waitKey]share{}}
	var values []Value
	for _, column := range c.all {
		values = append(values, column.value)
	}
	for _, part := range notes.PartsOf(duration) {
		a.spans = append(a.spans, span{k.start + part.Start, part.Length, values})
	}
	if timed {
		a.timelines, a.TimeStep = a.timelines+1, max(a.TimeStep, k.step)
	}
	if !slices.ContainsFunc(values, Value.IsWaiting) {
		return k
	}
	for sample := range p.All() {
		weight, event := c.weigh(sample)
		if key, isLong := k.longWait(sample, event); isLong && key.tid != 0 {
			known := k.waits[key]
			k.waits[key] = share{known.amount + event.Of(weight), known.count + event.Count(weight)}
		}
	}
	return k
}

// moment returns a row's Moment. Until the Builder is done, its Start counts from 1970.
func (k *clock) moment(sample *profile.Sample, event Value, weight Weight) Moment {
	m := Moment{Amount: event.Of(weight), Count: event.Count(weight), Samples: event.Keep(weight).Samples, bucket: -1}
	offset, _ := numberLabel(sample, schema.LabelTime)
	if bucket, known := numberLabel(sample, schema.LabelWaitLength); known && event.IsWaiting() {
		m.bucket = max(bucket, 0)
	}
	if key, isLong := k.longWait(sample, event); isLong {
		whole := cmp.Or(k.waits[key], share{m.Amount, m.Count})
		offset, m.Length, m.before = key.start, time.Duration(whole.amount/max(whole.count, 1)), time.Duration(-max(min(key.start, 0), -maxTotal))
	}
	m.Start = k.start + min(time.Duration(max(offset, 0)), cmp.Or(k.length, maxTotal))
	return m
}

// settleMoments counts times from the set's start, sorts them, and joins those of one step.
func (s *Set) settleMoments() {
	var origin time.Duration
	if !s.Start.IsZero() {
		origin = time.Duration(s.Start.UnixNano())
	}
	for i := range s.spans {
		s.spans[i].start = max(s.spans[i].start-origin, 0)
	}
	for _, stack := range s.Stacks {
		for i := range stack.Moments {
			stack.Moments[i].Start = max(stack.Moments[i].Start-origin, 0)
		}
		stack.Moments = joinMoments(stack.Moments, false)
	}
}

// joinMoments sorts moments, and adds up those of one step and length. Long waits that coincide stay apart, unless memory is short.
func joinMoments(moments []Moment, longWaitsToo bool) []Moment {
	slices.SortFunc(moments, func(a, b Moment) int {
		if a.Start != b.Start {
			return cmp.Compare(a.Start, b.Start)
		}
		return cmp.Or(cmp.Compare(a.Length, b.Length), cmp.Compare(a.bucket, b.bucket), cmp.Compare(a.before, b.before),
			cmp.Compare(a.Amount, b.Amount), cmp.Compare(a.Count, b.Count))
	})
	joined := moments[:0]
	for _, m := range moments {
		if n := len(joined) - 1; n >= 0 && (m.Length == 0 || longWaitsToo) && joined[n].coincides(m) {
			joined[n].Amount, joined[n].Count, joined[n].Samples = joined[n].Amount+m.Amount, joined[n].Count+m.Count, joined[n].Samples+m.Samples
		} else {
			joined = append(joined, m)
		}
	}
	if len(joined) < cap(joined)/2 {
		return slices.Clone(joined)
	}
	return joined
}

func (m Moment) coincides(other Moment) bool {
	return m.Start == other.Start && m.Length == other.Length && m.bucket == other.bucket && m.before == other.before
}

// between returns the part of the set that falls in a range of time. A long wait counts for its overlap with the range,
// but keeps its whole Moment, and its whole length in Lengths.
func (s *Set) between(from, to time.Duration) *Set {
	part := *s
	part.Stacks, part.Total, part.from, part.to = nil, Weight{}, from, to
	for _, stack := range s.Stacks {
		var kept []Moment
		var lengths Lengths
		var sum eventWeight
		for _, m := range stack.Moments {
			if !m.overlaps(from, to) {
				continue
			}
			kept = append(kept, m)
			sum.add(eventWeight{event: stack.Event, samples: m.Samples, amount: m.Within(from, to), count: m.Count})
			if m.bucket >= 0 {
				lengths.addRow(m.bucket, max(m.Amount, int64(m.Length)*m.Count), m.Count)
			}
		}
		if kept != nil {
			cut := *stack
			cut.Moments, cut.Lengths, cut.Weight = kept, lengths, stack.partOfWeight(sum)
			part.Stacks = append(part.Stacks, &cut)
			part.Total.Add(cut.Weight)
		}
	}
	return &part
}

// partOfWeight returns a weight of the same kind as the stack's own.
func (s *Stack) partOfWeight(part eventWeight) (w Weight) {
	switch s.Event {
	case CPU:
		w.Samples, w.On = part.samples, part.amount
		if s.CPUOnly.On > 0 {
			w.CPUOnly.Samples, w.CPUOnly.On = w.Samples, w.On
		}
	case OffCPU:
		w.Off, w.Waits = part.amount, part.count
		if s.Runnable > 0 {
			w.Runnable = w.Off
		}
	default:
		w.other = part
		if s.Spinning() > 0 {
			w.other.spinning = part.amount
		}
	}
	return w
}
