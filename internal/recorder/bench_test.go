package recorder

import (
	"testing"
	"time"

	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/internal/sampler"
	"github.com/kprof/kprof/internal/sampler/event"
	h "github.com/kprof/kprof/test/harness"
)

// tape keeps a stream in memory, and passes it on so that the kernel gets unwind rules.
type tape struct {
	*collector
	samples  []*event.Sample
	sideBand []event.SideBand
}

func (t *tape) SideBand(e *event.SideBand) {
	t.sideBand = append(t.sideBand, *e)
	t.collector.SideBand(e)
}

func (t *tape) Sample(sample *event.Sample) {
	t.samples = append(t.samples, sample.Clone())
	t.collector.Sample(sample)
}

// BenchmarkReplay records a second of two busy processes, and replays it as 256 CPUs with a process each.
func BenchmarkReplay(b *testing.B) {
	testenv.NeedRoot(b)
	for name, copyStacks := range map[string]bool{"unwound in the kernel": false, "copied": true} {
		b.Run(name, func(b *testing.B) {
			const cpus, firstPID = 256, 5 << 20
			program := h.Workload(b, "load.c")
			r, err := Open(Config{Warn: b.Logf, NoLines: true, Sampler: sampler.Config{Events: []sampler.Event{sampler.CPUClock}, Frequency: 999, Children: true, CopyStacks: copyStacks}})
			h.Must(b, err)
			defer r.Close()
			h.Must(b, r.stream.Start())
			c := r.collector
			recorded := &tape{collector: c}
			load := h.Command(b, program, "1", "2", "22", "6").Begin()
			for range 110 {
				time.Sleep(10 * time.Millisecond)
				until, _ := r.stream.Deliver(recorded)
				c.resolver.Advance(until)
				r.pool.Deliver()
			}

			window := r.begin(0)
			for pid := uint32(firstPID); pid < firstPID+cpus; pid++ {
				for _, e := range recorded.sideBand {
					if int(e.PID) == load.Process.Pid && e.Kind != event.Fork {
						e.PID = pid
						c.SideBand(&e)
					}
				}
			}
			for i := 0; b.Loop(); i++ {
				sample := recorded.samples[i/cpus%len(recorded.samples)]
				sample.PID = firstPID + uint32(i%cpus)
				sample.TID, sample.Space = sample.PID, min(sample.Space, 1)*uint64(sample.PID)
				c.Sample(sample)
			}
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "samples/s")
			b.ReportMetric(100*float64(window.stats.CompleteStacks())/float64(b.N), "%complete")
		})
	}
}
