package pprof_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

// The pprof library is the reference: each must read what the other writes.
func TestAgreesWithTheLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	p := stackstest.Profile(stackstest.Random(random, 300, 20)...)
	p.Location[0].ID = 1 << 40
	for i, sample := range p.Sample {
		sample.Location = sample.Location[:random.IntN(len(sample.Location)+1)]
		sample.Label["several"] = []string{"a", fmt.Sprint(i)}
		sample.NumLabel = map[string][]int64{"time": {int64(i) - 5}, "sizes": {1, 1 << 62}}
		sample.NumUnit = map[string][]string{"time": {"nanoseconds"}, "sizes": {"bytes", "pages"}}
	}
	want := p.String()
	read, err := profile.ParseData(pprof.Pack(p))
	if err != nil || read.String() != want {
		t.Errorf("the library read something else, or %v", err)
	}
	stream, err := pprof.Decode(bytes.NewReader(encoded(t, p.Write)))
	if err != nil || stream.Collect().String() != want || stream.Collect().String() != want {
		t.Errorf("the library's file was read as something else, or %v", err)
	}
}

func TestFilesAreNoLargerThanTheLibrarys(t *testing.T) {
	p := stackstest.Profile(stackstest.Random(rand.New(rand.NewPCG(1, 2)), 1000, 20)...)
	if ours, theirs := len(pprof.Encode(p)), len(encoded(t, p.WriteUncompressed)); ours > theirs {
		t.Errorf("%d bytes, against %d", ours, theirs)
	}
}

func TestSamplesTakeNoMemory(t *testing.T) {
	p := stackstest.Profile(stackstest.Stack("main f g", 1).At(0))
	allocations := func(rows int) float64 {
		file := pprof.Stream{Profile: p, Samples: slices.Values(slices.Repeat(p.Sample, rows))}.Pack()
		return testing.AllocsPerRun(1, func() {
			stream, _ := pprof.Decode(bytes.NewReader(file))
			if count := len(slices.Collect(stream.All())); count != rows {
				t.Errorf("%d of %d rows", count, rows)
			}
		})
	}
	if few, many := allocations(10), allocations(10_000); many > few+100 {
		t.Errorf("%v allocations for 10 rows, and %v for 10,000", few, many)
	}
}
