package sampler

import (
	"strconv"
	"time"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/sampler/event"
)

const (
	hotplugInterval = uint64(500 * time.Millisecond)
	// Reading an event interrupts its CPU, so that is done less often.
	stopCheckInterval = uint64(4 * time.Second)
)

// followHotplug opens events on the CPUs that have come online.
func (s *Sampler) followHotplug(now uint64) {
	if now-s.cpusCheckedAt < hotplugInterval {
		return
	}
	since := s.cpusCheckedAt
	s.cpusCheckedAt = now
	stopped := map[int]bool{}
	for cpu, events := range s.cpus {
		wentOffline := hotplugGeneration(cpu) != events.generation
		stopped[cpu] = !wentOffline && events.hasStopped(now)
		if wentOffline || stopped[cpu] {
			s.drainer.mutex.Lock()
			delete(s.cpus, cpu)
			s.drainer.mutex.Unlock()
			s.queue.sideBand = events.readSideBand(s.queue.sideBand, s.clock)
			events.close()
		}
	}
	if possible, _ := ebpf.PossibleCPU(); len(s.cpus) == possible {
		return
	}
	online, _, _ := onlineCPUs()
	for _, cpu := range online {
		if s.cpus[cpu] != nil {
			continue
		}
		if !stopped[cpu] {
			s.noteOnline(cpu, now)
		}
		if err := s.openCPU(cpu); err != nil {
			s.config.Warn("CPU %d came online and is not sampled: %v", cpu, err)
			continue
		}
		gap := event.SideBand{Kind: event.Gap, Time: since}
		if stopped[cpu] {
			gap.Time -= 2 * stopCheckInterval
			s.config.Warn("CPU %d was not sampled for up to ten seconds, as happens when taking it offline fails", cpu)
		} else {
			s.config.Warn("CPU %d came online during the recording; up to a second of its time is missing", cpu)
		}
		s.queue.sideBand = append(s.queue.sideBand, gap)
	}
}

// hotplugGeneration returns a number that changes whenever a CPU goes offline, which stops its events for good.
// It is the inode of a folder that the kernel makes each time the CPU comes online.
func hotplugGeneration(cpu int) uint64 {
	var topology unix.Stat_t
	_ = unix.Stat("/sys/devices/system/cpu/cpu"+strconv.Itoa(cpu)+"/topology", &topology) // an offline CPU has none
	return topology.Ino
}

// hasStopped reports whether the events have stood still since they were last read. A failed attempt to take a CPU
// offline stops them too.
func (e *cpuEvents) hasStopped(now uint64) bool {
	if now-e.readAt < stopCheckInterval {
		return false
	}
	var values [16]byte // the count, and the time for which the event has been enabled
	_, err := unix.Read(e.tasks.fd, values[:])
	before := e.timeEnabled
	e.readAt, e.timeEnabled = now, native.Uint64(values[8:])
	return err != nil || e.timeEnabled == before
}
