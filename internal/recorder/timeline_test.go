package recorder

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/schema"
	h "github.com/kprof/kprof/test/harness"
)

func withTimeline(config *Config, _ *Inputs) { config.TimeStep = schema.TimeStep }

// moments describes each row of a result's file by its time, CPU, start of a long wait, and values.
func (p *replay) moments(result Result) (rows []string) {
	for _, row := range p.stacks(result).Rows {
		rows = append(rows, fmt.Sprintf("%s|%s|%s %v", row.Tag(schema.LabelTime), row.Tag(schema.LabelCPU), row.Tag(schema.LabelWaitStart), row.Value))
	}
	return rows
}

func (p *replay) expectMoments(result Result, want ...string) {
	p.Helper()
	if got := p.moments(result); !slices.Equal(got, want) {
		p.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func (p *replay) pass(length time.Duration) { p.locked(func() { p.now += uint64(length) }) }

// beginWait queues the stack of a wait that begins now, and leaves the clock there.
func (p *replay) beginWait(sample event.Sample) event.Span {
	sample.Source, sample.Span, sample.Kernel = waits, event.Span{Owner: sample.TID, Since: p.Now()}, inKernel("ext4_sync")
	p.sample(sample)
	p.pass(-time.Millisecond)
	return sample.Span
}

func (p *replay) waitFor(length time.Duration, sample event.Sample) {
	span := p.beginWait(sample)
	p.pass(length)
	p.interval(span, 1, true)
	p.pass(-time.Millisecond)
}

func TestTimeAndCPUAreKeptOnlyWhenAskedFor(t *testing.T) {
	record := func(p *replay) Result {
		w := p.start()
		for i := range uint32(25) {
			p.sample(event.Sample{Kernel: inKernel("vfs_write"), CPU: i / 22})
		}
		return w.End()
	}
	p := newReplay(t, "amd64")
	p.expectMoments(record(p), "|| [25 25000000 0 0]")

	p = newReplay(t, "amd64", withTimeline)
	result := record(p)
	p.expectMoments(result, "0|0| [10 10000000 0 0]", "10000000|0| [10 10000000 0 0]", "20000000|0| [2 2000000 0 0]", "20000000|1| [3 3000000 0 0]")
	if step := p.stacks(result).Comment(schema.KeyTimeStep); step != "10ms" {
		t.Errorf("the step is %q", step)
	}
	result.Timeline = nil
	p.expectMoments(result, "|| [25 25000000 0 0]")
}

func TestLongWaitsKeepARowEach(t *testing.T) {
	p := newReplay(t, "amd64", withTimeline)
	w, thread := p.start(), event.Sample{TID: 7, CPU: 3}
	// The first two are in one range of lengths, and begin in one step.
	for _, length := range []time.Duration{8_500_001, 9_000_002, 500_000, 500_000, 500_000, 60_000_003} {
		p.waitFor(length, thread)
	}
	p.expectMoments(w.End(), "0|3|0 [0 0 8500001 1]", "0|3|8500001 [0 0 9000002 1]", "10000000|3| [0 0 1500000 3]", "10000000|3|19000003 [0 0 60000003 1]")
}

func TestWaitsThatBeganBeforeAWindow(t *testing.T) {
	p := newReplay(t, "amd64", withTimeline)
	adopted := event.Sample{TID: 7, CPU: 3, Flags: event.Flags{Adopted: true}}
	span := p.beginWait(adopted)
	p.pass(time.Millisecond)
	w := p.start()
	p.pass(30 * time.Millisecond)
	p.interval(span, 1, false)
	p.pass(-time.Millisecond)
	first, w := w.Cut()
	p.expectMoments(first, "0||0 [0 0 30000000 1]")

	p.pass(20 * time.Millisecond)
	p.interval(span, 1, true)
	p.expectMoments(w.End(), "0||-31000000 [0 0 20000000 0]")
}

func TestFullTimelineGivesUpTimesAndNothingElse(t *testing.T) {
	for name, c := range map[string]struct {
		moments, frames int
		step, warning   string
	}{
		"room":       {MaxMoments, MaxMomentFrames, "10ms", ""},
		"few rows":   {400, MaxMomentFrames, "80ms", "the timeline reached its limit, so its steps are 80ms"},
		"few frames": {MaxMoments, 400, "80ms", "the timeline reached its limit, so its steps are 80ms"},
		"no room":    {6, MaxMomentFrames, "", "the profile has no timeline"},
	} {
		t.Run(name, func(t *testing.T) {
			random, p := rand.New(rand.NewPCG(1, 2)), newReplay(t, "amd64", withTimeline)
			w := p.start()
			w.timeline.maxMoments, w.timeline.maxFrames = c.moments, c.frames
			p.waitFor(200*time.Millisecond+1, event.Sample{TID: 9})
			for range 3000 {
				p.sample(event.Sample{Kernel: inKernel("vfs_write"), TID: 1 + random.Uint32N(4), CPU: random.Uint32N(2)})
			}
			result := w.End()
			all, warnings := p.stacks(result), strings.Join(warningsOf(result), "\n")
			if got := all.Comment(schema.KeyTimeStep); got != c.step || !strings.HasPrefix(warnings, c.warning) || c.warning == "" && warnings != "" {
				t.Fatalf("the step is %q, with the warnings %q", got, warnings)
			}
			want := [4]int64{3000, 3000 * int64(millisecond), 200_000_001, 1}
			if got := totals(Result{Profile: all.Profile}); got != want || totals(result) != want || all.Matching("^vfs_write$").Total() != 3000 {
				t.Errorf("the file has %v and the rows %v, want %v", got, totals(result), want)
			}
			if c.step == "" {
				if len(all.Rows) != 5 || all.Where(schema.LabelTime, "").Total() != 3000 {
					t.Errorf("times are left in %q", p.moments(result))
				}
				return
			}
			step, _ := time.ParseDuration(c.step)
			// A sample was taken each millisecond, so a whole step has as many samples as milliseconds.
			if got := all.Where(schema.LabelTime, 25*int64(step)).Total(); got != float64(step.Milliseconds()) || all.Where(schema.LabelWaitStart, 0).By("waits").Total() != 1 {
				t.Errorf("a step has %v samples, or the long wait is gone: %q", got, p.moments(result))
			}
		})
	}
}

// BenchmarkTimeline records and writes five minutes of 16 busy CPUs at 99 Hz, with 20,000 different stacks of 40 frames.
func BenchmarkTimeline(b *testing.B) {
	const cpus, ticksOfEach, stacks, depth = 16, 99 * 300, 20_000, 40
	random := rand.New(rand.NewPCG(3, 4))
	samples := make([]event.Sample, stacks)
	for i := range samples {
		samples[i] = event.Sample{Source: ticks, TID: uint32(i % 64), Values: []int64{1, int64(time.Second / 99)}}
		for range depth {
			samples[i].Kernel = append(samples[i].Kernel, kernelAddress(1)+random.Uint64N(0x300))
		}
	}
	peak := h.WatchMemory(b)
	for b.Loop() {
		p := newReplay(b, "amd64", withTimeline)
		w := p.start()
		for range ticksOfEach {
			for cpu := range uint32(cpus) {
				sample := samples[random.IntN(stacks)]
				sample.CPU, sample.Time = cpu, p.Now()
				p.collector.Sample(&sample)
			}
			p.pass(time.Second / 99)
		}
		result := w.End()
		h.Must(b, pprof.Stream{Profile: result.Profile, Samples: result.Timeline}.Write(io.Discard))
	}
	b.ReportMetric(peak(), "peak-MB")
}
