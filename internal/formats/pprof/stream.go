package pprof

import (
	"iter"
	"maps"
	"slices"

	"github.com/google/pprof/profile"
)

// Stream is a profile whose samples need not be in memory together. A profile.Sample with labels takes about 2 kB,
// and a timeline has millions of them.
type Stream struct {
	*profile.Profile
	// Samples, unless it is nil, takes the place of Profile.Sample. It may be ranged over more than once.
	// A sample is valid only until the next one, and must not be changed.
	Samples iter.Seq[*profile.Sample]
	// FileSize is the size of the file that it was read from, or zero.
	FileSize int
	// IsDifference says that it is one Side of its file.
	IsDifference bool
	survey       *Survey
	packed       func() []byte // set by PackedOnce
}

// All yields the samples, each valid only until the next.
func (s Stream) All() iter.Seq[*profile.Sample] {
	if s.Samples == nil {
		return slices.Values(s.Sample)
	}
	return s.Samples
}

// MainType is the default sample type, or else the last, as in pprof.
func (s Stream) MainType() string {
	if s.DefaultSampleType != "" || len(s.SampleType) == 0 {
		return s.DefaultSampleType
	}
	return s.SampleType[len(s.SampleType)-1].Type
}

// Collect returns an ordinary profile, which shares all but its samples with the stream.
func (s Stream) Collect() *profile.Profile {
	if s.Samples == nil {
		return s.Profile
	}
	p := s.Tables()
	for sample := range s.Samples {
		p.Sample = append(p.Sample, CloneSample(sample))
	}
	return p
}

// CloneSample returns a copy of a stream's sample that stays valid.
func CloneSample(sample *profile.Sample) *profile.Sample {
	return &profile.Sample{
		Location: slices.Clone(sample.Location), Value: slices.Clone(sample.Value),
		Label: cloneLabels(sample.Label), NumLabel: cloneLabels(sample.NumLabel), NumUnit: cloneLabels(sample.NumUnit),
	}
}

func cloneLabels[V any](labels map[string][]V) map[string][]V {
	labels = maps.Clone(labels)
	for key, values := range labels {
		labels[key] = slices.Clone(values)
	}
	return labels
}

// Tables returns the profile with no samples.
func (s Stream) Tables() *profile.Profile {
	return &profile.Profile{
		SampleType: s.SampleType, DefaultSampleType: s.DefaultSampleType, PeriodType: s.PeriodType, Period: s.Period,
		Mapping: s.Mapping, Location: s.Location, Function: s.Function, Comments: s.Comments, DocURL: s.DocURL,
		DropFrames: s.DropFrames, KeepFrames: s.KeepFrames, TimeNanos: s.TimeNanos, DurationNanos: s.DurationNanos,
	}
}

// Fatal is an error in adding a profile, a part of which has been added.
type Fatal struct{ Err error }

func (f Fatal) Error() string { return f.Err.Error() }
