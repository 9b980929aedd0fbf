package stacks

import (
	"errors"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/schema"
)

// columns are the places of a weight's parts among a sample's values; -1 where the profile has none.
type columns struct {
	samples, on, off, waits int
	event                   Measure
}

// findColumns takes for the event the profile's default sample type, or else its last, as pprof does.
func findColumns(p *profile.Profile) (columns, error) {
	c := columns{samples: -1, on: -1, off: -1, waits: -1, event: Measure{schema.TypeCPU, Nanoseconds}}
	for i, sampleType := range p.SampleType {
		switch {
		case sampleType.Type == schema.TypeSamples:
			c.samples = i
		case sampleType.Type == schema.TypeOffCPU && sampleType.Unit == Nanoseconds:
			c.off = i
		case sampleType.Type == schema.TypeWaits && c.off >= 0:
			c.waits = i
		case c.on < 0 || p.SampleType[c.on].Type != p.DefaultSampleType:
			c.on = i
		}
	}
	if c.on < 0 {
		c.on = c.samples
	}
	if c.on >= 0 {
		c.event = Measure{clean(p.SampleType[c.on].Type), clean(p.SampleType[c.on].Unit)}
	} else if c.off < 0 {
		return c, errors.New("it has no sample types, so it measures nothing; record it again")
	}
	return c, nil
}

func (c columns) weigh(sample *profile.Sample) Weight {
	at := func(column int) int64 {
		if column < 0 {
			return 0
		}
		return sample.Value[column]
	}
	weight := Weight{Samples: at(c.samples), On: at(c.on), Off: at(c.off), Waits: at(c.waits)}
	if weight.Off != 0 && label(sample, schema.LabelState) == schema.StateRunnable {
		weight.Runnable = weight.Off
	}
	if c.off < 0 {
		weight.CPUOnly.Samples, weight.CPUOnly.On = weight.Samples, weight.On
	}
	return weight
}
