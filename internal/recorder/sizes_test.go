package recorder

import (
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/sampler/event"
	h "github.com/kprof/kprof/test/harness"
)

// recursion returns a sample that is 900 calls deep, each from one of some call sites.
func recursion(random *rand.Rand, sites uint64) event.Sample {
	sample := event.Sample{Source: ticks, Values: []int64{1, 1}, Kernel: make([]uint64, 900)}
	for i := range sample.Kernel {
		sample.Kernel[i] = kernelAddress(1) + 1 + random.Uint64N(sites)
	}
	return sample
}

func TestDeepStacksKeepEveryFrame(t *testing.T) {
	random, p := rand.New(rand.NewPCG(5, 6)), newReplay(t, "amd64")
	w := p.start()
	var want [][]uint64
	for _, sites := range []uint64{1, 2, 2, 255, 256, 257, 700} {
		sample := recursion(random, sites)
		p.sample(sample)
		p.sample(sample)
		want = append(want, sample.Kernel)
	}
	var got [][]uint64
	for _, row := range p.stacks(w.End()).Rows {
		var addresses []uint64
		// The kernel gives no stack this deep, so its root is marked as truncated.
		for _, location := range row.Location[:len(row.Location)-1] {
			addresses = append(addresses, location.Address)
		}
		got = append(got, addresses)
	}
	if !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("got %d rows, want the %d stacks as they were", len(got), len(want))
	}
}

func TestDeepStacksAreCopiedOnce(t *testing.T) {
	const samples, pointer = 500, 8
	random, p := rand.New(rand.NewPCG(5, 6)), newReplay(t, "amd64")
	w := p.start()
	for range samples {
		p.sample(recursion(random, 2))
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	result := w.End()
	runtime.ReadMemStats(&after)
	if copies := float64(after.TotalAlloc-before.TotalAlloc) / (samples * 900 * pointer); copies > 2 || len(result.Profile.Sample) != samples {
		t.Errorf("%d stacks took the memory of %.1f copies of them", len(result.Profile.Sample), copies)
	}
}

// BenchmarkRecursion records and writes 6 s at 4,999 Hz of a recursion that takes another path each time.
func BenchmarkRecursion(b *testing.B) {
	peak := h.WatchMemory(b)
	for b.Loop() {
		random, p := rand.New(rand.NewPCG(5, 6)), newReplay(b, "amd64")
		w := p.start()
		sample := new(event.Sample)
		for range 6 * 4999 {
			*sample = recursion(random, 2)
			sample.Time = p.Now()
			p.collector.Sample(sample)
		}
		p.pass(1)
		h.Must(b, pprof.Write(io.Discard, w.End().Profile))
	}
	b.ReportMetric(peak(), "peak-MB")
}
