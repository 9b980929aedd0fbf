package pprof

import (
	"slices"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/schema"
)

// Side chooses what to read of a file that holds a difference. In a pprof file, the old side is the negative values, negated.
// With go tool pprof -diff_base those are the whole base, and with -base what is left of it.
type Side uint8

const (
	// OnlyNew is the new side, for a reader that will not see the old one and is to be told so.
	OnlyNew Side = iota
	Old
	New
)

// of returns what a value gives to the side.
func (s Side) of(value int64) int64 {
	if s == Old {
		return max(-value, 0)
	}
	return max(value, 0)
}

// asSide makes a stream one side of a difference.
func (s *Stream) asSide(side Side) {
	s.IsDifference = true
	// The file's duration is that of both recordings together.
	s.DurationNanos = 0
	if side == OnlyNew {
		s.Comments = append(s.Comments, schema.KeyWarning+
			": this is a difference of profiles, and its negative values were left out; kprof diff with the original file alone compares its two sides")
	}
	all := s.Samples
	s.Samples = func(yield func(*profile.Sample) bool) {
		for sample := range all {
			if slices.Max(sample.Value) > 0 && !yield(sample) {
				return
			}
		}
	}
	s.survey = nil
}
