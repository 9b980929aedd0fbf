package sampler

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/event"
)

const (
	// Room for the changes of about 300 new processes.
	changeBufferSize = 256 << 10
	perfBitKsymbol   = 1 << 29
)

// cpuEvents is one CPU's perf events: one that reports changes, and one that samples.
type cpuEvents struct {
	changes, sampling int // sampling is -1 on a CPU that is not sampled
	mapping           []byte
	timeEnabled       uint64
}

func (s *Sampler) openCPU(cpu int) error {
	events := &cpuEvents{changes: -1, sampling: -1}
	err := events.openChanges(cpu)
	if err == nil && (s.config.CPUs == nil || slices.Contains(s.config.CPUs, cpu)) {
		err = events.openSampling(cpu, &s.config, s.objects.Programs[bpfProgTakeSample].FD())
	}
	if err == nil {
		err = s.poller.add(events.changes)
	}
	if err == nil && s.started {
		err = events.start()
	}
	if err != nil {
		events.close()
		return err
	}
	s.cpus[cpu] = events
	return nil
}

func openEvent(cpu int, attr unix.PerfEventAttr) (int, error) {
	attr.Size = uint32(unsafe.Sizeof(attr))
	attr.Bits |= unix.PerfBitUseClockID | unix.PerfBitSampleIDAll
	attr.Clockid, attr.Sample_type = unix.CLOCK_MONOTONIC, unix.PERF_SAMPLE_TIME
	return unix.PerfEventOpen(&attr, -1, cpu, -1, unix.PERF_FLAG_FD_CLOEXEC)
}

// Build IDs are not asked for: once one event has, the kernel marks every other tool's records as holding one too.
func (e *cpuEvents) openChanges(cpu int) (err error) {
	e.changes, err = openEvent(cpu, unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_DUMMY, Read_format: unix.PERF_FORMAT_TOTAL_TIME_ENABLED,
		Bits: unix.PerfBitMmap | unix.PerfBitMmap2 | unix.PerfBitComm | unix.PerfBitCommExec | unix.PerfBitTask |
			perfBitKsymbol | unix.PerfBitWatermark,
		Wakeup: changeBufferSize / 8,
	})
	if err != nil {
		return explainPerfError(Events[0], err)
	}
	e.mapping, err = unix.Mmap(e.changes, 0, os.Getpagesize()+changeBufferSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return fmt.Errorf("cannot map a perf buffer: %w; add CAP_IPC_LOCK, or raise ulimit -l", err)
	}
	return nil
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
		unix.IoctlSetInt(e.sampling, unix.PERF_EVENT_IOC_SET_OUTPUT, e.changes),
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
	_ = unix.Munmap(e.mapping)
	unix.Close(e.changes)
}

// readChanges appends what is in the buffer, and frees its room.
func (e *cpuEvents) readChanges(changes []event.Change) []event.Change {
	control := view[unix.PerfEventMmapPage](e.mapping)
	data := e.mapping[len(e.mapping)-changeBufferSize:]
	head, tail := atomic.LoadUint64(&control.Data_head), control.Data_tail
	// The kernel reports a loss only with its next record, when wrong names may already have been given.
	const largestChange = unix.PathMax + 256
	overflowed := head-tail > changeBufferSize-largestChange
	var last uint64
	for tail < head {
		at := tail % changeBufferSize
		size := uint64(native.Uint16(data[at+6:]))
		record := data[at:min(at+size, changeBufferSize)]
		if wrapped := size - uint64(len(record)); wrapped > 0 {
			record = slices.Concat(record, data[:wrapped])
		}
		if change, ok := parsePerfRecord(record); ok {
			changes, last = append(changes, change), change.Time
		}
		tail += max(size, 8)
	}
	atomic.StoreUint64(&control.Data_tail, head)
	if overflowed {
		changes = append(changes, event.Change{Kind: event.Gap, Time: last})
	}
	return changes
}

// isDead reports whether the CPU has been offline since the last call, which stops its events for good.
func (e *cpuEvents) isDead() bool {
	var values [16]byte
	before := e.timeEnabled
	if _, err := unix.Read(e.changes, values[:]); err != nil {
		return true
	}
	e.timeEnabled = native.Uint64(values[8:])
	return e.timeEnabled == before
}

// followHotplug opens events on the CPUs that have come online.
func (s *Sampler) followHotplug(now uint64) {
	const interval = 500e6
	if now-s.cpusCheckedAt < interval {
		return
	}
	since := s.cpusCheckedAt
	s.cpusCheckedAt = now
	for cpu, events := range s.cpus {
		if events.isDead() {
			s.queue.arrived = events.readChanges(s.queue.arrived)
			events.close()
			delete(s.cpus, cpu)
		}
	}
	online, _, _ := onlineCPUs()
	for _, cpu := range online {
		if s.cpus[cpu] != nil {
			continue
		}
		if err := s.openCPU(cpu); err != nil {
			s.config.Warn("CPU %d came online and is not sampled: %v", cpu, err)
			continue
		}
		s.config.Warn("CPU %d came online during the recording; up to a second of its time is missing", cpu)
		s.queue.arrived = append(s.queue.arrived, event.Change{Kind: event.Gap, Time: since})
	}
}
