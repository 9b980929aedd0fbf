package sampler

import (
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/sampler/event"
)

// sampleCounter counts the samples that were taken after a time.
type sampleCounter struct {
	since uint64
	count int
}

func (*sampleCounter) Interval(event.Interval)  {}
func (*sampleCounter) SideBand(*event.SideBand) {}

func (c *sampleCounter) Sample(sample *event.Sample) {
	if sample.Time > c.since {
		c.count++
	}
}

// A child that kprof has just forked holds a copy of each descriptor, so closing a link does not always detach its program.
func TestClocksRunOnWhenTheWalkerIsAddedWhileTheirLinksAreShared(t *testing.T) {
	s := startClocks(t, 999, t.Errorf)
	var copies []int
	for _, cpu := range s.cpus {
		if cpu.clock == nil {
			continue // This kernel has the walker from the start.
		}
		fd, err := unix.Dup(cpu.clock.FD())
		if err != nil {
			t.Fatal(err)
		}
		copies = append(copies, fd)
	}
	s.addPythonWalker()
	for _, fd := range copies {
		unix.Close(fd)
	}
	counter := &sampleCounter{since: s.clock.Now()}
	for end := time.Now().Add(5 * time.Second); counter.count == 0 && time.Now().Before(end); {
		s.Flush()
		if _, err := s.Deliver(counter); err != nil {
			t.Fatal(err)
		}
	}
	if counter.count == 0 {
		t.Error("no sample was taken once the walker had been added")
	}
}
