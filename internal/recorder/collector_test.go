package recorder

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/kprof/kprof/internal/process/cgroup"
	"github.com/kprof/kprof/internal/sampler"
	"github.com/kprof/kprof/internal/sampler/event"
)

// offline is a source with no kernel behind it.
type offline struct{}

func (offline) Upcoming(uint32) []event.Change { return nil }
func (offline) FiltersPIDs() bool              { return true }
func (offline) AddressMask() uint64            { return math.MaxUint64 }
func (offline) Forget(sampler.BlockKey)        {}
func (offline) Teach(sampler.BlockKey, func() (*sampler.Block, sampler.Guard)) (sampler.BlockKey, bool) {
	return sampler.BlockKey{}, true
}

func offlineRecorder() *Recorder {
	r := &Recorder{warnings: newWarnings(func(string, ...any) {}), closed: true}
	r.config.Sampler = sampler.Config{Event: sampler.Events[0], Frequency: 99, OffCPU: true}
	r.namer = newNamer(&r.config, nil, r.warnings)
	r.collector = newCollector(&r.config, offline{}, nil, cgroup.NewResolver(), r.warnings)
	return r
}

func (r *Recorder) span(start, end uint64) *Window {
	w := r.begin(start)
	w.end = end
	return w
}

func totals(results ...Result) (sums [3]int64) {
	for _, result := range results {
		for _, sample := range result.Profile.Sample {
			for i, value := range sample.Value {
				sums[i] += value
			}
		}
	}
	return sums
}

func TestTotalsAreConservedAcrossWindows(t *testing.T) {
	const pid, end = 5 << 20, 1 << 20 // above any real PID
	random, r := rand.New(rand.NewPCG(7, 8)), offlineRecorder()
	whole, parts := r.span(0, end), []*Window{r.span(0, 1000), r.span(1000, 20000), r.span(20000, end)}
	r.collector.Change(&event.Change{Kind: event.Map, PID: pid, Region: event.Region{Start: 0x1000, End: 0x2000}})

	var want [3]int64
	waiting := map[uint32]uint64{}
	for now := uint64(1); now < 50000; now += 1 + random.Uint64N(20) {
		thread := pid + random.Uint32N(5)
		if since, waits := waiting[thread]; waits {
			// A wait is reported in parts, and each part counts once.
			ended := random.IntN(2) == 0
			r.collector.WaitTime(event.WaitTime{Wait: event.Wait{Waiter: thread, Since: since}, From: since, Until: now, Weight: 3, Ended: ended})
			if ended {
				want[2] += 3 * int64(now-since)
				delete(waiting, thread)
			}
			continue
		}
		sample := event.Sample{Time: now, PID: pid, TID: thread, Period: random.Uint64N(100), UserStack: event.UserStack(random.IntN(8))}
		sample.Kernel = make([]uint64, random.IntN(2))
		for range random.IntN(4) {
			sample.User = append(sample.User, 0xff0+random.Uint64N(32))
		}
		if random.IntN(3) == 0 && now < 40000 {
			sample.State, sample.Wait, waiting[thread] = event.Sleeping, event.Wait{Waiter: thread, Since: now}, now
		} else {
			want[0], want[1] = want[0]+1, want[1]+int64(sample.Period)
		}
		r.collector.Sample(&sample)
	}
	if got := totals(r.build(whole)); got != want || len(waiting) > 0 {
		t.Errorf("one window has %v, want %v", got, want)
	}
	if got := totals(r.build(parts[0]), r.build(parts[1]), r.build(parts[2])); got != want {
		t.Errorf("three windows have %v, want %v", got, want)
	}
}

func TestWaitWithNoStackIsReportedAsLost(t *testing.T) {
	r := offlineRecorder()
	w := r.span(0, 1000)
	r.collector.WaitTime(event.WaitTime{Wait: event.Wait{Waiter: 1, Since: 100}, From: 100, Until: 400, Weight: 2, Ended: true})
	if result := r.build(w); result.Lost.WaitTime != 600*time.Nanosecond || len(w.warnings.messages()) != 1 {
		t.Errorf("lost %v, with the warnings %q", result.Lost.WaitTime, w.warnings.messages())
	}
}

func TestFullTableKeepsTheLeaf(t *testing.T) {
	leaf, caller := newSite(1, nil), newSite(2, nil)
	var table rowTable
	known := table.row(task{pid: 1}, []*site{leaf, caller, caller})
	table.frames = MaxFrames
	first, second := table.row(task{pid: 2}, []*site{leaf, caller}), table.row(task{pid: 3}, []*site{leaf, leaf, caller})
	if table.row(task{pid: 1}, []*site{leaf, caller, caller}) != known || first != second || first.sites[0] != leaf || first.sites[1] != truncatedSite {
		t.Errorf("the rows are %+v", table.all)
	}
}
