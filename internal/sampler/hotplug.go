package sampler

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/sampler/event"
)

const hotplugInterval = uint64(500 * time.Millisecond)

// followHotplug opens events on the CPUs that have come online.
func (s *Sampler) followHotplug(now uint64) {
	if now-s.cpusCheckedAt < hotplugInterval {
		return
	}
	since := s.cpusCheckedAt
	s.cpusCheckedAt = now
	for cpu, events := range s.cpus {
		if events.isDead() {
			s.drainer.mutex.Lock()
			delete(s.cpus, cpu)
			s.drainer.mutex.Unlock()
			s.queue.sideBand = events.readSideBand(s.queue.sideBand, s.clock)
			events.close()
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
		s.config.Warn("CPU %d came online during the recording; about a second of its time may be missing", cpu)
		s.queue.sideBand = append(s.queue.sideBand, event.SideBand{Kind: event.Gap, Time: since})
	}
}

// isDead reports whether the CPU has been offline since the last call, which stops its events for good.
func (e *cpuEvents) isDead() bool {
	var values [16]byte
	before := e.timeEnabled
	if _, err := unix.Read(e.tasks.fd, values[:]); err != nil {
		return true
	}
	e.timeEnabled = native.Uint64(values[8:])
	return e.timeEnabled == before
}
