package pprof

import (
	"errors"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/schema"
)

// MaxTotal bounds the total of a sample type, so that the sum of two cannot overflow.
const MaxTotal = 1 << 61

// ErrOverflow refuses values that add up to more than MaxTotal.
var ErrOverflow = errors.New("its values are too large to add up, so it is damaged; record it again")

var errNegative = errors.New("it has negative values, as a difference of profiles does; give kprof diff the two originals")

// Survey is what a reader needs to know of a profile's samples before it takes the first.
type Survey struct {
	Samples  int
	Totals   []int64 // by sample type
	HasTimes bool    // some sample has schema.LabelTime
}

// Survey goes through the samples, unless Decode has. It fails for values that no view can show.
func (s Stream) Survey() (*Survey, error) {
	if s.survey != nil {
		return s.survey, nil
	}
	survey := &Survey{Totals: make([]int64, len(s.SampleType))}
	for sample := range s.All() {
		if err := survey.add(sample); err != nil {
			return nil, err
		}
	}
	return survey, nil
}

func (s *Survey) add(sample *profile.Sample) error {
	s.Samples++
	s.HasTimes = s.HasTimes || len(sample.NumLabel[schema.LabelTime]) > 0
	for i, value := range sample.Value {
		if value < 0 {
			return errNegative
		} else if value > MaxTotal-s.Totals[i] {
			return ErrOverflow
		}
		s.Totals[i] += value
	}
	return nil
}
