package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/formats/pprof"
	h "github.com/kprof/kprof/test/harness"
)

// shape is a profile that packs into less than a megabyte, and unpacks to a great deal.
type shape struct {
	name                   string
	rows, depth            int
	functions, lines       int // each function has a location, with so many lines
	labels, valuesOfALabel int
	// A stack's frames are all one function, but for two at this distance from the leaf, which tell the rows apart. With -1 none do.
	differsAt int
	timed     bool
}

var shapes = []shape{
	{name: "equal rows", rows: 3_900_000, depth: 8, functions: 1, lines: 1, labels: 1, valuesOfALabel: 1, differsAt: -1},
	{name: "equal rows with times", rows: 3_900_000, depth: 8, functions: 1, lines: 1, differsAt: -1, timed: true},
	{name: "huge stacks", rows: 100, depth: 1_200_000, functions: 10, lines: 1},
	{name: "deep stacks with many leaves", rows: 12_100, depth: 4096, functions: 110, lines: 1},
	{name: "deep stacks with many roots", rows: 12_100, depth: 4096, functions: 110, lines: 1, differsAt: 4094},
	{name: "inlined lines", rows: 12_100, depth: 4, functions: 110, lines: 1000, differsAt: 2},
	{name: "many short stacks", rows: 490_000, depth: 2, functions: 700, lines: 1},
	{name: "many stacks with many roots", rows: 200_000, depth: 240, functions: 450, lines: 1, differsAt: 238},
	{name: "many labels", rows: 100_000, depth: 2, functions: 320, lines: 1, labels: 30, valuesOfALabel: 1},
	{name: "many values of a label", rows: 200, depth: 2, functions: 10, lines: 1, labels: 1, valuesOfALabel: 100_000},
}

func (s shape) stream() pprof.Stream {
	cpu := &profile.ValueType{Type: "cpu", Unit: "nanoseconds"}
	p := &profile.Profile{SampleType: []*profile.ValueType{{Type: "samples", Unit: "count"}, cpu}, PeriodType: cpu, Period: 1, DurationNanos: int64(time.Second)}
	for id := uint64(1); id <= uint64(s.functions); id++ {
		function := &profile.Function{ID: id, Name: fmt.Sprint("f", id)}
		p.Function = append(p.Function, function)
		p.Location = append(p.Location, &profile.Location{ID: id, Line: slices.Repeat([]profile.Line{{Function: function}}, s.lines)})
	}
	sample := &profile.Sample{Value: []int64{1, 1}, Location: slices.Repeat(p.Location[:1], s.depth), Label: map[string][]string{}}
	for i := range s.labels {
		sample.Label[fmt.Sprint("label", i)] = slices.Repeat([]string{"value"}, s.valuesOfALabel)
	}
	return pprof.Stream{Profile: p, Samples: func(yield func(*profile.Sample) bool) {
		for row := range s.rows {
			if s.differsAt >= 0 {
				sample.Location[s.differsAt], sample.Location[s.differsAt+1] = p.Location[row%s.functions], p.Location[row/s.functions%s.functions]
			}
			if s.timed {
				sample.NumLabel = map[string][]int64{"time": {int64(1+row%2) * 1e7}}
			}
			if !yield(sample) {
				return
			}
		}
	}}
}

// BenchmarkSmallFiles gives the memory that each view needs for each shape. The aim is under 500 MB.
func BenchmarkSmallFiles(b *testing.B) {
	for _, s := range shapes {
		b.Run(s.name, func(b *testing.B) {
			path, packed := filepath.Join(b.TempDir(), "small.pb.gz"), s.stream().Pack()
			h.Must(b, os.WriteFile(path, packed, 0o600))
			for b.Loop() {
				for view, args := range map[string][]string{
					"report": {"report", "--by", "function", path}, "flame": {"flame", path}, "svg": {"flame", "-o", "graph.svg", path},
					"folded": {"flame", "-o", "stacks.folded", path}, "diff": {"diff", "--by", "function", path, path},
					"diff-page": {"diff", "-o", "diff.html", path, path},
				} {
					h.WatchMemory(b) // a child's peak starts at its parent's
					run := h.Command(b, h.Kprof(b), args...).Succeed()
					b.ReportMetric(float64(run.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)*1024/1e6, view+"-MB")
				}
			}
			b.ReportMetric(float64(len(packed))/1e6, "file-MB")
		})
	}
}
