package sampler

import (
	"strconv"
	"time"

	"github.com/cilium/ebpf"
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
		if hotplugGeneration(cpu) != events.generation {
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
		if err := s.openCPU(cpu); err != nil {
			s.config.Warn("CPU %d came online and is not sampled: %v", cpu, err)
			continue
		}
		s.config.Warn("CPU %d came online during the recording; up to a second of its time is missing", cpu)
		s.queue.sideBand = append(s.queue.sideBand, event.SideBand{Kind: event.Gap, Time: since})
	}
}

// hotplugGeneration returns a number that changes whenever a CPU goes offline, which stops its events for good.
// It is the inode of a folder that the kernel makes each time the CPU comes online. Reading an event instead would interrupt the CPU.
func hotplugGeneration(cpu int) uint64 {
	var topology unix.Stat_t
	_ = unix.Stat("/sys/devices/system/cpu/cpu"+strconv.Itoa(cpu)+"/topology", &topology) // an offline CPU has none
	return topology.Ino
}
