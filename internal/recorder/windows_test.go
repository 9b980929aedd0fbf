package recorder

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/sampler/event"
	h "github.com/kprof/kprof/test/harness"
)

func totals(results ...Result) (sums [4]int64) {
	for _, result := range results {
		for _, sample := range result.Profile.Sample {
			for i, value := range sample.Value {
				sums[i] += value
			}
		}
	}
	return sums
}

func (p *replay) interval(span event.Span, weight uint64, ended bool) {
	p.add(func(at uint64, handler event.Handler) {
		handler.Interval(event.Interval{Span: span, From: span.Since, Until: at, Weight: weight, Ended: ended})
	})
}

func TestTotalsAreConservedAcrossWindows(t *testing.T) {
	random, p := rand.New(rand.NewPCG(7, 8)), newReplay(t, "amd64")
	part := p.start()
	all := p.Begin()
	p.exec(1, "/bin/a")

	var want [4]int64
	var parts []Result
	waiting := map[uint32]event.Span{}
	for step := 0; step < 3000 || len(waiting) > 0; step++ {
		thread := 1 + random.Uint32N(5)
		sample := p.recorded(1, step)
		sample.TID, sample.UserStack, sample.Kernel = thread, event.UserStack(random.IntN(8)), inKernel("vfs_write")[:random.IntN(2)]
		switch span, isWaiting := waiting[thread]; {
		case isWaiting:
			// A wait is reported in parts, and each part counts once.
			ended := random.IntN(2) == 0
			if ended {
				want[2], want[3] = want[2]+3*int64(p.Now()-span.Since), want[3]+3
				delete(waiting, thread)
			}
			p.interval(span, 3, ended)
		case random.IntN(3) == 0 && step < 2500:
			waiting[thread] = event.Span{Owner: thread, Since: p.Now()}
			sample.Source, sample.Span = waits, waiting[thread]
			p.sample(sample)
		default:
			want[0], want[1] = want[0]+1, want[1]+int64(millisecond)
			p.sample(sample)
		}
		if step%700 == 0 {
			// At a window's end the stream reports the waits that are going on.
			for _, span := range waiting {
				until := p.Now()
				p.queued = append(p.queued, func(handler event.Handler) {
					handler.Interval(event.Interval{Span: span, From: span.Since, Until: until, Weight: 3})
				})
			}
			result, next := part.Cut()
			parts, part = append(parts, result), next
		}
	}
	p.Stop()
	if got := totals(all.End()); got != want {
		t.Errorf("one window has %v, want %v", got, want)
	}
	if got := totals(append(parts, part.End())...); got != want {
		t.Errorf("%d windows have %v, want %v", len(parts)+1, got, want)
	}
}

func TestWaitWithNoStackIsReportedAsLost(t *testing.T) {
	p := newReplay(t, "amd64")
	w, span := p.start(), event.Span{Owner: 1, Since: p.Now()}
	p.exec(1, "/bin/a")
	p.interval(span, 2, true)
	if result := w.End(); result.Lost.WaitTime != 4*time.Millisecond || len(warningsOf(result)) != 1 {
		t.Errorf("lost %v, with the warnings %q", result.Lost.WaitTime, warningsOf(result))
	}
}

func TestWarningsBelongToTheirWindows(t *testing.T) {
	p := newReplay(t, "amd64")
	p.log.Into(&p.standing)("standing")
	p.open = func(string) error { return fmt.Errorf("broken") }
	w := p.start()
	long := p.Begin()
	cut := func(want ...string) {
		t.Helper()
		var result Result
		result, w = w.Cut()
		if got := warningsOf(result); !slices.EqualFunc(got, want, strings.HasPrefix) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	cut("standing")
	p.losses.AddSamples(event.RingFull, 123)
	p.sideBand(event.SideBand{Kind: event.MapGap})
	cut("123 samples were lost because kprof fell behind", "some mappings were missed", "standing")
	p.exec(1, "/bin/a")
	for range 2 {
		p.sample(p.recorded(1, 0))
		cut("/bin/a: broken", "standing")
	}
	cut("standing")
	if got := warningsOf(long.End()); len(got) != 4 || len(p.shown) != 4 {
		t.Errorf("a window of all that time has %q, and %q were shown", got, p.shown)
	}
}

func TestThrottlingCountsOnlyIfItCostSamples(t *testing.T) {
	p := newReplay(t, "amd64")
	w := p.start()
	for pause, want := range map[uint64]int{millisecond / 2: 0, 20 * millisecond: 1} {
		p.sideBand(event.SideBand{Kind: event.Throttled, Region: event.Region{Start: p.Now(), End: p.Now() + pause}})
		p.locked(func() { p.now += 100 * millisecond })
		var result Result
		result, w = w.Cut()
		if got := warningsOf(result); len(got) != want {
			t.Errorf("a pause of %d ns gave %q", pause, got)
		}
	}
}

func TestMergingWindowsShiftsNoAddress(t *testing.T) {
	p := newReplay(t, "amd64")
	w := p.start()
	var windows []*profile.Profile
	want := map[uint64]bool{}
	for i, function := range []string{"ext4_sync", "ext4_write"} {
		loaded := event.Region{Start: 0xffffffffc0000000 + uint64(i)<<20, End: 0xffffffffc0000100 + uint64(i)<<20}
		p.sideBand(event.SideBand{Kind: event.BPFAdded, Name: "bpf_prog", Region: loaded})
		generated := event.Region{Start: 0x7f0000000000 + uint64(i)<<20, End: 0x7f0000001000 + uint64(i)<<20}
		p.sideBand(event.SideBand{Kind: event.Map, PID: 1, Region: generated})
		sample := event.Sample{PID: 1, Kernel: append([]uint64{loaded.Start}, inKernel(function)...), User: []uint64{generated.Start}, UserStack: event.Unwound}
		for _, address := range slices.Concat(sample.Kernel, sample.User) {
			want[address] = true
		}
		p.sample(sample)
		var result Result
		result, w = w.Cut()
		windows = append(windows, result.Profile)
	}
	merged, err := profile.Merge(windows)
	h.Must(t, err)
	for _, location := range merged.Location {
		delete(want, location.Address)
	}
	if len(want) > 0 || len(merged.Mapping) != 3 {
		t.Errorf("%d addresses have moved:\n%v", len(want), merged)
	}
}

func TestFullWindowKeepsTheKernelFrames(t *testing.T) {
	p := newReplay(t, "amd64")
	w := p.start()
	w.rows.frames = MaxFrames
	for pid := range uint32(3) {
		p.exec(1+pid, "/bin/a")
		sample := p.recorded(1+pid, int(pid))
		sample.Kernel = inKernel("ext4_write vfs_write")
		p.sample(sample)
	}
	result := w.End()
	all := p.stacks(result)
	if len(all.Rows) != 1 || all.Where("module", "ext4").Matching(`^\[truncated\];vfs_write;ext4_write$`).Total() != 3 || len(warningsOf(result)) != 1 {
		t.Errorf("got %v, with the warnings %q", all, warningsOf(result))
	}
}

// backlog is a stream that has fallen behind, and whose batches hold ten events.
type backlog struct{ replayStream }

func (s backlog) Deliver(handler event.Handler) (until uint64, err error) {
	var batch []func(event.Handler)
	s.locked(func() {
		size := min(len(s.queued), 10)
		batch, s.queued = s.queued[:size], s.queued[size:]
		until = s.now - uint64(len(s.queued))*millisecond
	})
	for _, deliver := range batch {
		deliver(handler)
	}
	return until, nil
}

func TestWindowEndsWithAllOfABacklog(t *testing.T) {
	p := newReplay(t, "amd64", func(_ *Config, inputs *Inputs) { inputs.Stream = backlog{inputs.Stream.(replayStream)} })
	w := p.start()
	for range 35 {
		p.sample(event.Sample{Kernel: inKernel("vfs_write")})
	}
	if result := w.End(); result.Samples != 35 {
		t.Errorf("got %d of 35 samples", result.Samples)
	}
}
