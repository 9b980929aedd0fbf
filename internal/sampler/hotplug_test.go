package sampler

import (
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// The test stops a CPU's events as the kernel would, and leaves the CPU itself alone.
func TestTicksOfAStoppedClockAreLostUnlessItsCPUWasOffline(t *testing.T) {
	for name, wasOffline := range map[string]bool{"failed to go offline": false, "was offline": true} {
		t.Run(name, func(t *testing.T) {
			s := startClocks(t, 99, t.Logf)
			s.Losses()
			time.Sleep(100 * time.Millisecond)

			events := s.cpus[0]
			events.stop()
			if err := unix.IoctlSetInt(events.tasks.fd, unix.PERF_EVENT_IOC_DISABLE, 0); err != nil {
				t.Fatal(err)
			}
			events.hasStopped(s.clock.Now())
			events.readAt = 0
			if wasOffline {
				events.generation++
			}
			time.Sleep(time.Second)
			s.followHotplug(s.clock.Now())
			time.Sleep(100 * time.Millisecond)

			if lost := s.Losses().Samples; s.cpus[0] == events || (lost < 30) != wasOffline {
				t.Errorf("opened again: %v, with %d of about 100 ticks counted as lost", s.cpus[0] != events, lost)
			}
		})
	}
}
