package stacks

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/schema"
)

// selection is the verdict on each sample of a profile.
type selection struct {
	from, to time.Duration
	stacks   []*Stack // by sample; nil for one that weighs nothing or lies outside the range
	kept     map[*Stack]bool
	cut      map[int]cutWait // by sample
}

// cutWait is a long wait that reaches past an end of the range.
type cutWait struct{ whole, within int64 }

// Select returns the samples of a profile that Apply would keep, with their own locations and labels.
// With a range of time, the result is a recording of that range alone. It also returns the unfiltered set, for Check.
func (f *Filter) Select(p pprof.Stream) (pprof.Stream, *Set, error) {
	s := &selection{from: f.From, to: cmp.Or(f.To, math.MaxInt64), kept: map[*Stack]bool{}, cut: map[int]cutWait{}}
	b := NewBuilder()
	b.Keep = f.Needs
	b.observe = func(stack *Stack, m *Moment) {
		if m != nil && f.HasRange() {
			m.Start -= time.Duration(p.TimeNanos)
			if !m.overlaps(s.from, s.to) {
				stack = nil
			} else if within := m.Within(s.from, s.to); within != m.Amount {
				s.cut[len(s.stacks)] = cutWait{m.Amount, within}
			}
		}
		s.stacks = append(s.stacks, stack)
	}
	if err := b.AddStream(p); err != nil {
		return pprof.Stream{}, nil, err
	}
	all, timeless := b.Set(), *f
	timeless.From, timeless.To = 0, 0
	for _, stack := range timeless.Apply(all).Stacks {
		s.kept[stack] = true
	}
	selected := pprof.Stream{Profile: p.Tables(), Samples: func(yield func(*profile.Sample) bool) { s.each(p, yield) }}
	if f.HasRange() {
		s.narrow(selected.Profile)
	}
	return selected, all, nil
}

func (s *selection) each(p pprof.Stream, yield func(*profile.Sample) bool) {
	changed, i := &profile.Sample{NumLabel: map[string][]int64{}}, -1
	for sample := range p.All() {
		i++
		if !s.kept[s.stacks[i]] {
			continue
		}
		changed.Location, changed.Label, changed.NumUnit = sample.Location, sample.Label, sample.NumUnit
		changed.Value = append(changed.Value[:0], sample.Value...)
		for column, value := range changed.Value {
			if wait, isCut := s.cut[i]; isCut && value == wait.whole && p.SampleType[column].Unit == Nanoseconds {
				changed.Value[column] = wait.within
			}
		}
		clear(changed.NumLabel)
		maps.Copy(changed.NumLabel, sample.NumLabel)
		if at, ok := numberLabel(sample, schema.LabelTime); ok && s.from > 0 {
			changed.NumLabel[schema.LabelTime] = []int64{max(at-int64(s.from), 0)}
		}
		if at, ok := numberLabel(sample, schema.LabelWaitStart); ok && s.from > 0 {
			changed.NumLabel[schema.LabelWaitStart] = []int64{at - int64(s.from)}
		}
		if !yield(changed) {
			return
		}
	}
}

// narrow gives a profile the start and the length of the range, less what was not recorded of it.
func (s *selection) narrow(p *profile.Profile) {
	notes, kept := schema.ParseComments(p.Comments), schema.Notes{}
	parts := notes.PartsOf(time.Duration(p.DurationNanos))
	p.TimeNanos, p.DurationNanos = p.TimeNanos+int64(s.from), 0
	for _, part := range parts {
		if start, end := max(part.Start, s.from), min(part.End(), s.to); start < end {
			kept.Parts = append(kept.Parts, schema.Part{Start: start - s.from, Length: end - start})
			p.DurationNanos += int64(end - start)
		}
	}
	p.Comments = slices.DeleteFunc(slices.Clone(p.Comments), func(comment string) bool { return strings.HasPrefix(comment, schema.PartPrefix) })
	p.Comments = append(p.Comments, kept.Comments()...)
}
