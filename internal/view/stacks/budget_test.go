package stacks_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

// repeated returns a stream of a profile's first sample, which change alters for each of so many rows.
func repeated(p *profile.Profile, rows, fileSize int, change func(i int, sample *profile.Sample)) pprof.Stream {
	return pprof.Stream{Profile: p, FileSize: fileSize, Samples: func(yield func(*profile.Sample) bool) {
		sample := pprof.CloneSample(p.Sample[0])
		for i := range rows {
			if change(i, sample); !yield(sample) {
				return
			}
		}
	}}
}

func sumOf(t *testing.T, p pprof.Stream) *stacks.Set {
	t.Helper()
	b := stacks.NewBuilder()
	if err := b.AddStream(p); err != nil {
		t.Fatal(err)
	}
	return b.Set()
}

func TestDeepStacksOfASmallFileLoseOnlyTheirMiddle(t *testing.T) {
	const rows, pathBits = 4096, 12
	p := stackstest.Profile(stackstest.Stack("main "+strings.Repeat("a ", 2*pathBits)+"leaf", 1), stackstest.Stack("a b", 0))
	either := p.Sample[1].Location
	for _, location := range either {
		location.Line = slices.Repeat(location.Line, 160)
	}
	// The stacks differ in the middle, and have 16 million frames in all.
	differ := func(i int, sample *profile.Sample) {
		for bit := range pathBits {
			sample.Location[1+pathBits/2+bit] = either[i>>bit&1]
		}
	}
	for fileSize, whole := range map[int]bool{100_000: false, 2 << 20: true} {
		set := sumOf(t, repeated(p, rows, fileSize, differ))
		totals := map[string][2]int64{}
		for _, row := range set.Tally(stacks.CPU, stacks.ByFunction.Grouping()) {
			totals[row.Name] = [2]int64{row.Self.Samples, row.Total.Samples}
		}
		if totals["leaf"] != [2]int64{rows, rows} || totals["main"] != [2]int64{0, rows} || set.Total.Samples != rows {
			t.Errorf("%d bytes: got %v", fileSize, totals)
		}
		warnings, _ := set.OtherWarnings()
		if (len(set.Stacks) == rows) != whole || (totals[stacks.LeftOut][1] == 0) != whole || (len(warnings) == 0) != whole {
			t.Errorf("%d bytes: %d stacks, with %v and the warnings %q", fileSize, len(set.Stacks), totals, warnings)
		}
	}
}

func TestEqualRowsOfATimelineTakeNoMemory(t *testing.T) {
	const rows = 1<<20 + 10
	p := stackstest.Profile(stackstest.Row{Frames: []string{"main"}, Samples: 1}.At(time.Second))
	p.Sample[0].Label = nil
	set := sumOf(t, repeated(p, rows, 1000, func(int, *profile.Sample) {}))
	if moments := set.Stacks[0].Moments; len(moments) != 1 || cap(moments) > 100 || moments[0].Samples != rows {
		t.Errorf("%d moments, with room for %d", len(moments), cap(moments))
	}
}

func TestHugeLabelsOfASmallFileAreRefused(t *testing.T) {
	p, long := stackstest.Profile(stackstest.Stack("main", 1)), strings.Repeat("x", 4000)
	err := stacks.NewBuilder().AddStream(repeated(p, 20_000, 100_000, func(i int, sample *profile.Sample) {
		sample.Label["lock"], sample.Label["slab"] = []string{long}, []string{fmt.Sprint(i)}
	}))
	if err == nil || !strings.Contains(err.Error(), "the limit for a file of its size") {
		t.Errorf("got %v", err)
	}
}
