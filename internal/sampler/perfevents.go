package sampler

import (
	"errors"
	"runtime"
	"slices"
	"unsafe"

	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/sampler/event"
)

const perfBitKsymbol = 1 << 29

// cpuEvents is one CPU's perf events. Mappings have a buffer of their own, so that a flood of them costs no fork or exec.
type cpuEvents struct {
	tasks, mappings perfBuffer
	sampling        []int         // the clock, if there is one, and then the counters
	clock           *link.RawLink // nil unless the clock's program may be replaced
	isSampled       bool
	generation      uint64 // see hotplugGeneration
	// timeEnabled is what tasks gave when it was last read, at readAt.
	timeEnabled, readAt uint64
}

func (s *Sampler) openSideBand(cpu int) (*cpuEvents, error) {
	events := &cpuEvents{generation: hotplugGeneration(cpu), isSampled: s.config.CPUs == nil || slices.Contains(s.config.CPUs, cpu)}
	// Build IDs are not asked for: once one event has, the kernel marks every other tool's records as holding one too.
	err := events.tasks.open(cpu, unix.PerfBitComm|unix.PerfBitCommExec|unix.PerfBitTask|perfBitKsymbol, taskBufferSize, event.Gap, s.poller)
	if err == nil {
		err = events.mappings.open(cpu, unix.PerfBitMmap|unix.PerfBitMmap2, mapBufferSize(runtime.NumCPU()), event.MapGap, s.poller)
	}
	if err != nil {
		events.close()
		return nil, err
	}
	return events, nil
}

// openCPU takes in a CPU that has come online.
func (s *Sampler) openCPU(cpu int) error {
	events, err := s.openSideBand(cpu)
	if err != nil {
		return err
	}
	err = s.openSampling(cpu, events)
	if err == nil && s.started {
		err = events.start()
	}
	if err != nil {
		events.close()
		return err
	}
	s.drainer.mutex.Lock()
	defer s.drainer.mutex.Unlock()
	s.cpus[cpu] = events
	return nil
}

func openEvent(cpu int, attr unix.PerfEventAttr) (int, error) {
	attr.Size = uint32(unsafe.Sizeof(attr))
	attr.Bits |= unix.PerfBitUseClockID | unix.PerfBitSampleIDAll
	attr.Clockid, attr.Sample_type = unix.CLOCK_MONOTONIC, unix.PERF_SAMPLE_TIME
	return openOrExcludeGuests(attr, func(attr *unix.PerfEventAttr) (int, error) {
		return unix.PerfEventOpen(attr, -1, cpu, -1, unix.PERF_FLAG_FD_CLOEXEC)
	})
}

// Some PMUs, such as Apple's, cannot count while a guest runs, and refuse an event that does not leave guests out.
func openOrExcludeGuests(attr unix.PerfEventAttr, open func(*unix.PerfEventAttr) (int, error)) (int, error) {
	fd, err := open(&attr)
	if err != nil && attr.Type == unix.PERF_TYPE_HARDWARE {
		attr.Bits |= unix.PerfBitExcludeGuest
		return open(&attr)
	}
	return fd, err
}

// openSampling opens a CPU's clock and counters, each with its program.
func (s *Sampler) openSampling(cpu int, events *cpuEvents) error {
	if !events.isSampled {
		return nil
	}
	open := func(e Event, period uint64, p program) error {
		attr := unix.PerfEventAttr{Type: e.perfType, Config: e.perfConfig, Bits: unix.PerfBitDisabled, Sample: period}
		if period == 0 {
			attr.Sample = s.config.Frequency
			attr.Bits |= unix.PerfBitFreq
		}
		if e.skipUser {
			attr.Bits |= unix.PerfBitExcludeUser
		}
		if e.skipKernel {
			attr.Bits |= unix.PerfBitExcludeKernel
		}
		fd, err := openEvent(cpu, attr)
		if err != nil {
			return explainPerfError(e, err)
		}
		events.sampling = append(events.sampling, fd)
		// Samples go through BPF, so all that this event writes there is that it was throttled.
		if err := unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_SET_OUTPUT, events.tasks.fd); err != nil {
			return err
		}
		if s.pythonWalker.isLeftOut {
			return s.linkClock(events)
		}
		return unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_SET_BPF, s.objects.Programs[p.key()].FD())
	}
	// The clock ticks in both user and kernel mode, and the BPF program drops the unwanted one. So it can still count missed ticks.
	if period := s.settings.ClockPeriod; period != 0 {
		if err := open(CPUClock, period, program{name: bpfProgTakeSample}); err != nil {
			return err
		}
	}
	for i, e := range s.config.Events {
		var err error
		switch e.Kind {
		case Counter:
			err = open(e, s.config.PeriodOf(e), s.programsOf(i, e)[0])
		case PacedCounter:
			err = open(e, 1, s.programsOf(i, e)[0])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// ProbeEvent says why a perf event cannot be sampled, or returns nil.
func ProbeEvent(e Event) error {
	online, _, err := onlineCPUs()
	if err != nil {
		return err
	}
	fd, err := openEvent(online[0], unix.PerfEventAttr{Type: e.perfType, Config: e.perfConfig, Bits: unix.PerfBitDisabled, Sample: 1 << 20})
	if err != nil {
		return explainPerfError(e, err)
	}
	return unix.Close(fd)
}

func (e *cpuEvents) start() (err error) {
	for _, fd := range e.sampling {
		err = errors.Join(err, unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_ENABLE, 0))
	}
	return err
}

func (e *cpuEvents) stop() {
	for _, fd := range e.sampling {
		_ = unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_DISABLE, 0)
	}
}

func (e *cpuEvents) close() {
	if e.clock != nil {
		e.clock.Close()
	}
	for _, fd := range e.sampling {
		unix.Close(fd)
	}
	e.tasks.close()
	e.mappings.close()
}

func (e *cpuEvents) readSideBand(events []event.SideBand, clock event.Clock) []event.SideBand {
	return e.mappings.read(e.tasks.read(events, clock), clock)
}
