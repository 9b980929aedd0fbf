package sampler

import (
	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/schema"
)

// tickSource samples the running thread each time that a CPU's perf event overflows.
func tickSource(config *Config, settings *bpfSettings) *source {
	samples := &event.Source{Values: []schema.ValueType{schema.Samples, config.Event.ValueType()}}
	programs := []string{bpfProgTakeSample}
	if recoversTicks(settings) {
		programs = append(programs, bpfProgRecoverSample)
	}
	sample := &event.Sample{Source: samples, Values: []int64{1, 0}}
	return &source{samples: samples, programs: programs, decoders: map[bpfRecordKind]decoder{
		bpfRecordKindRECORD_SAMPLE: func(record []byte, handler event.Handler) {
			header := decodeSample(record, sample)
			sample.Values[1] = int64(header.Value)
			handler.Sample(sample)
		},
	}}
}

// recoversTicks reports whether a second program takes the samples that the kernel skips.
func recoversTicks(settings *bpfSettings) bool {
	return settings.ClockPeriod != 0 && settings.HasLayout
}
