package export

import (
	"slices"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/schema"
)

// splitByEvent returns a profile for each event of a window, with its own samples and period. A receiver names a whole
// profile after its period's type, and would otherwise count one event's samples as another's.
// The parts share all but their samples with the window.
func splitByEvent(p *profile.Profile) []*profile.Profile {
	// The first column is the count of samples.
	var starts []int
	for column := 1; column < len(p.SampleType); column++ {
		if column == 1 || !goesWithPrevious(p, column) {
			starts = append(starts, column)
		}
	}
	if len(starts) < 2 {
		return []*profile.Profile{p}
	}
	parts := make([]*profile.Profile, len(starts))
	for i, start := range starts {
		parts[i] = eventIn(p, start, append(starts, len(p.SampleType))[i+1])
	}
	return parts
}

// goesWithPrevious reports whether a sample type is pushed with the one before it. Waits go with CPU time.
func goesWithPrevious(p *profile.Profile, column int) bool {
	switch (schema.ValueType{Type: p.SampleType[column].Type, Unit: p.SampleType[column].Unit}) {
	case schema.OffCPU, schema.Waits, schema.LockWaits, schema.AllocObjects:
		return true
	}
	return false
}

// eventIn returns the samples that have a value in some range of columns.
func eventIn(p *profile.Profile, start, end int) *profile.Profile {
	main := p.SampleType[start]
	part := &profile.Profile{
		SampleType: slices.Concat(p.SampleType[:1], p.SampleType[start:end]), DefaultSampleType: main.Type, PeriodType: main, Period: p.Period,
		TimeNanos: p.TimeNanos, DurationNanos: p.DurationNanos, Mapping: p.Mapping,
	}
	var samples, total int64
	for _, sample := range p.Sample {
		if values := sample.Value[start:end]; slices.Max(values) > 0 {
			own := *sample
			own.Value = slices.Concat(sample.Value[:1], values)
			part.Sample, samples, total = append(part.Sample, &own), samples+own.Value[0], total+values[0]
		}
	}
	if main.Type != p.PeriodType.Type {
		part.Period = max(total/max(samples, 1), 1)
	}
	return part
}

// usePlainTypeNames changes a profile that reduce has made, so that its sample types have only letters, digits and _.
// Pyroscope refuses a type such as page-faults, and parts the fields of its own names with colons.
func usePlainTypeNames(p *profile.Profile) {
	names := []*string{&p.DefaultSampleType, &p.PeriodType.Type}
	for _, sampleType := range p.SampleType {
		names = append(names, &sampleType.Type)
	}
	for _, name := range names {
		*name = strings.Map(func(r rune) rune {
			if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
				return r
			}
			return '_'
		}, *name)
	}
}
