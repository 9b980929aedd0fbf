package recorder

import (
	"slices"
	"testing"
	"time"

	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/internal/sampler"
	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// tape keeps a stream in memory, and passes it on so that the kernel is taught.
type tape struct {
	*collector
	samples []event.Sample
	changes []event.Change
}

func (t *tape) Change(change *event.Change) {
	t.changes = append(t.changes, *change)
	t.collector.Change(change)
}

func (t *tape) Sample(sample *event.Sample) {
	kept := *sample
	kept.Kernel, kept.User, kept.Chain = slices.Clone(sample.Kernel), slices.Clone(sample.User), slices.Clone(sample.Chain)
	kept.Stack.Bytes = slices.Clone(sample.Stack.Bytes)
	t.samples = append(t.samples, kept)
	t.collector.Sample(sample)
}

// BenchmarkReplay records a second of two busy processes, and replays it as 256 CPUs with a process each.
func BenchmarkReplay(b *testing.B) {
	testenv.NeedRoot(b)
	for name, copyStacks := range map[string]bool{"unwound in the kernel": false, "copied": true} {
		b.Run(name, func(b *testing.B) {
			const cpus, firstPID = 256, 5 << 20
			program := harness.Workload(b, "load.c")
			r, err := Open(Config{Warn: b.Logf, NoLines: true, Sampler: sampler.Config{Event: sampler.Events[0], Frequency: 999, Children: true, CopyStacks: copyStacks}})
			harness.Must(b, err)
			defer r.Close()
			harness.Must(b, r.sampler.Start())
			recorded := &tape{collector: r.collector}
			load := harness.Command(b, program, "1", "2", "22", "6").Begin()
			for range 110 {
				time.Sleep(10 * time.Millisecond)
				r.sampler.Drain(recorded)
			}

			replay := newCollector(&r.config, offline{}, r.namer.kernel, r.collector.cgroups, r.warnings)
			window := &Window{end: ^uint64(0)}
			replay.windows = []*Window{window}
			for pid := uint32(firstPID); pid < firstPID+cpus; pid++ {
				for _, change := range recorded.changes {
					if int(change.PID) == load.Process.Pid {
						change.PID = pid
						replay.Change(&change)
					}
				}
			}
			for i := 0; b.Loop(); i++ {
				sample := &recorded.samples[i/cpus%len(recorded.samples)]
				sample.PID = firstPID + uint32(i%cpus)
				sample.TID, sample.Space = sample.PID, min(sample.Space, 1)
				replay.Sample(sample)
			}
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "samples/s")
			b.ReportMetric(100*float64(window.stats.UserStacks[0])/float64(b.N), "%whole")
		})
	}
}
