package sampler

import (
	"time"

	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/schema"
)

// tickSource samples the running thread each time that a CPU's perf event overflows.
func tickSource(config *Config, kernel *kernelSetup) *source {
	samples := &event.Source{Values: []schema.ValueType{schema.Samples, config.Event.ValueType()}}
	programs := []string{bpfProgTakeSample}
	if recoversTicks(&kernel.settings) {
		programs = append(programs, bpfProgRecoverSample)
	}
	sample := newSampleDecoder(samples, kernel)
	sample.Values = []int64{1, 0}
	return &source{samples: samples, programs: programs, decoders: map[bpfRecordKind]decoder{
		bpfRecordKindRECORD_SAMPLE: func(record []byte, handler event.Handler) {
			header := sample.decode(record)
			sample.Values[1] = int64(header.Value)
			handler.Sample(&sample.Sample)
		},
	}}
}

// WorkerTime returns the CPU time of all kworkers on the sampled CPUs since Start. It is zero unless the event is a clock.
func (s *Sampler) WorkerTime() (sum event.WorkerTime) {
	var perCPU []bpfWorkerTicks
	_ = s.objects.Maps[bpfMapWorkerTicks].Lookup(uint32(0), &perCPU) // it is only for a hint
	for _, cpu := range perCPU {
		sum.All += time.Duration(cpu.All * s.settings.ClockPeriod)
		sum.Caused += time.Duration(cpu.Caused * s.settings.ClockPeriod)
	}
	return sum
}

// recoversTicks reports whether a second program takes the samples that the kernel skips.
func recoversTicks(settings *bpfSettings) bool {
	return settings.ClockPeriod != 0 && settings.HasLayout
}
