package pprof_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/view/stacks"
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

func TestFolderLeavesOutWhatDoesNotBelong(t *testing.T) {
	cpu, allocs := stackstest.Profile(stackstest.Stack("main", 1)), stackstest.Profile(stackstest.Alloc("main", "dentry", 8, 1))
	heap := &profile.Profile{
		SampleType: []*profile.ValueType{{Type: "alloc_space", Unit: "bytes"}, {Type: "inuse_space", Unit: "bytes"}},
		Sample:     []*profile.Sample{{Value: []int64{5, 5}}},
	}
	faults := stackstest.Profile(stackstest.Event("page-faults", "main", 1))
	for name, c := range map[string]struct {
		files []*profile.Profile // in the order of their names
		want  string
	}{
		"heap first":         {[]*profile.Profile{heap, cpu, cpu}, "2 profiles, left out 00"},
		"heap last":          {[]*profile.Profile{cpu, cpu, heap}, "2 profiles, left out 02"},
		"heap and allocs":    {[]*profile.Profile{heap, allocs}, "1 profiles, left out 00"},
		"only heaps":         {[]*profile.Profile{heap, heap}, "2 profiles, left out"},
		"another perf event": {[]*profile.Profile{faults, cpu}, "1 profiles, left out 00"},
		"a difference":       {[]*profile.Profile{stackstest.Profile(stackstest.Stack("f", 1), stackstest.Stack("g", -1)), cpu}, "1 profiles, left out 00"},
		"no sample types":    {[]*profile.Profile{{}, cpu}, "1 profiles, left out 00"},
		"many":               {append(slices.Repeat([]*profile.Profile{heap}, 11), cpu), "1 profiles, left out 00 01 02 03 04 05 06 07 3 more files"},
	} {
		dir, sum, leftOut := t.TempDir(), stacks.NewBuilder(), ""
		for i, p := range c.files {
			store(t, dir, fmt.Sprintf("%02d.pb.gz", i), p)
		}
		err := pprof.Load([]string{dir}, pprof.Range{}, sum.AddStream, func(format string, args ...any) {
			warning, _, _ := strings.Cut(fmt.Sprintf(format, args...), ".pb.gz")
			leftOut += " " + strings.TrimPrefix(strings.TrimPrefix(warning, "left out "), dir+string(os.PathSeparator))
		})
		if got := fmt.Sprintf("%d profiles, left out%s", sum.Set().Profiles, leftOut); err != nil || got != c.want {
			t.Errorf("%s: got %s, want %s; %v", name, got, c.want, err)
		}
		if name == "heap last" && pprof.Load([]string{filepath.Join(dir, "00.pb.gz"), filepath.Join(dir, "02.pb.gz")}, pprof.Range{}, stacks.NewBuilder().AddStream, t.Errorf) == nil {
			t.Error("a heap profile that was named is no error")
		}
	}
}

// BenchmarkLoadTimeline adds up five minutes of 16 busy CPUs at 99 Hz, with 20,000 different stacks.
func BenchmarkLoadTimeline(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	p := stackstest.Profile(stackstest.Random(random, 20_000, 40)...)
	file := pprof.Stream{Profile: p, Samples: func(yield func(*profile.Sample) bool) {
		for i := range int64(16 * 99 * 300) {
			sample := *p.Sample[random.IntN(len(p.Sample))]
			sample.NumLabel = map[string][]int64{"time": {i / 16 * 1e7}, "cpu": {i % 16}, "pid": {7}, "tid": {7}}
			yield(&sample)
		}
	}}.Pack()
	for b.Loop() {
		stream, err := pprof.Decode(bytes.NewReader(file))
		sum := stacks.NewBuilder()
		if err != nil || sum.AddStream(stream) != nil || !sum.Set().HasTimeline() {
			b.Fatal("it was not read: ", err)
		}
	}
	b.ReportMetric(float64(len(file))/1e6, "file-MB")
}
