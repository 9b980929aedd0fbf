package sampler

import (
	"errors"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/sampler/event"
)

const perfBitKsymbol = 1 << 29

// cpuEvents is one CPU's perf events. Mappings have a buffer of their own, so that a flood of them costs no fork or exec.
type cpuEvents struct {
	tasks, mappings perfBuffer
	sampling        int // -1 on a CPU that is not sampled
	timeEnabled     uint64
}

func (s *Sampler) openCPU(cpu int) error {
	events := &cpuEvents{sampling: -1}
	// Build IDs are not asked for: once one event has, the kernel marks every other tool's records as holding one too.
	err := events.tasks.open(cpu, unix.PerfBitComm|unix.PerfBitCommExec|unix.PerfBitTask|perfBitKsymbol, taskBufferSize, event.Gap, s.poller)
	if err == nil {
		err = events.mappings.open(cpu, unix.PerfBitMmap|unix.PerfBitMmap2, mapBufferSize(runtime.NumCPU()), event.MapGap, s.poller)
	}
	if err == nil && (s.config.CPUs == nil || slices.Contains(s.config.CPUs, cpu)) {
		err = events.openSampling(cpu, &s.config, s.objects.Programs[bpfProgTakeSample].FD())
	}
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

func (e *cpuEvents) openSampling(cpu int, config *Config, program int) (err error) {
	attr := unix.PerfEventAttr{Type: config.Event.kind, Config: config.Event.config, Bits: unix.PerfBitDisabled, Sample: config.Period}
	if config.Period == 0 {
		attr.Sample = config.Frequency
		attr.Bits |= unix.PerfBitFreq
	}
	if e.sampling, err = openEvent(cpu, attr); err != nil {
		return explainPerfError(config.Event, err)
	}
	// Samples go through BPF, so all that this event writes there is that it was throttled.
	return errors.Join(
		unix.IoctlSetInt(e.sampling, unix.PERF_EVENT_IOC_SET_OUTPUT, e.tasks.fd),
		unix.IoctlSetInt(e.sampling, unix.PERF_EVENT_IOC_SET_BPF, program))
}

// ProbeEvent says why an event cannot be sampled, or returns nil.
func ProbeEvent(e Event) error {
	online, _, err := onlineCPUs()
	if err != nil {
		return err
	}
	fd, err := openEvent(online[0], unix.PerfEventAttr{Type: e.kind, Config: e.config, Bits: unix.PerfBitDisabled, Sample: 1 << 20})
	if err != nil {
		return explainPerfError(e, err)
	}
	return unix.Close(fd)
}

func (e *cpuEvents) start() error {
	if e.sampling < 0 {
		return nil
	}
	return unix.IoctlSetInt(e.sampling, unix.PERF_EVENT_IOC_ENABLE, 0)
}

func (e *cpuEvents) stop() { _ = unix.IoctlSetInt(e.sampling, unix.PERF_EVENT_IOC_DISABLE, 0) }

func (e *cpuEvents) close() {
	unix.Close(e.sampling)
	e.tasks.close()
	e.mappings.close()
}

func (e *cpuEvents) readSideBand(events []event.SideBand, clock event.Clock) []event.SideBand {
	return e.mappings.read(e.tasks.read(events, clock), clock)
}
