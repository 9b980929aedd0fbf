package sampler

import (
	"time"

	"github.com/kprof/kprof/internal/sampler/event"
)

// tickSource samples the running thread at each tick of a CPU's clock. One timer serves all the events that are clocks.
func tickSource(config *Config, kernel *kernelSetup) *source {
	if kernel.settings.ClockPeriod == 0 {
		return nil
	}
	s := &source{programs: programsNamed(bpfProgTakeSample)}
	if recoversTicks(&kernel.settings) {
		s.programs = append(s.programs, program{name: bpfProgRecoverSample})
	}
	clocks := config.clocks()
	for _, clock := range clocks {
		s.samples = append(s.samples, describeEvent(clock))
	}
	sample := newSampleDecoder(nil, kernel)
	sample.Values = []int64{1, 0}
	s.decoders = map[bpfRecordKind]decoder{bpfRecordKindRECORD_SAMPLE: func(record []byte, handler event.Handler) {
		header := sample.decode(record)
		sample.Values[1], sample.Caller = int64(header.Value), header.Detail.Address
		inKernel := len(sample.Kernel) > 0 || sample.LeafOnly || sample.Guest
		for i := range clocks {
			if inKernel && !clocks[i].skipKernel || !inKernel && !clocks[i].skipUser {
				sample.Source = s.samples[i]
				handler.Sample(&sample.Sample)
			}
		}
		kernel.locks.offer(&sample.Sample, header, handler)
	}}
	return s
}

// setClock also starts one for locks, on a kernel where only its samples can show who spins.
func (k *kernelSetup) setClock(config *Config) {
	clocks, settings := config.clocks(), &k.settings
	if config.Has(Locks) && !settings.TracesLocks {
		clocks = append(clocks, Event{Kind: Clock, skipUser: true})
	}
	settings.ClockSkipsUser, settings.ClockSkipsKernel = true, true
	for _, clock := range clocks {
		settings.ClockPeriod = config.PeriodOf(clock)
		settings.ClockSkipsUser = settings.ClockSkipsUser && clock.skipUser
		settings.ClockSkipsKernel = settings.ClockSkipsKernel && clock.skipKernel
	}
}

// WorkerTime returns the CPU time of all kworkers on the sampled CPUs since Start. It is zero unless a clock is sampled.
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

// noteOnline keeps the time for which a CPU was offline from counting as lost ticks.
func (s *Sampler) noteOnline(cpu int, now uint64) {
	var perCPU []uint64
	times := s.objects.Maps[bpfMapOnlineSince]
	if times.Lookup(uint32(0), &perCPU) == nil && cpu < len(perCPU) {
		perCPU[cpu] = now
		_ = times.Put(uint32(0), perCPU) // Without it, too many are counted.
	}
}
