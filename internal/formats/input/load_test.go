package input_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"
	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/formats/input"
	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

func TestParseRange(t *testing.T) {
	now := time.Date(2026, 1, 31, 3, 2, 0, 0, time.FixedZone("", 3600))
	for _, test := range []struct{ since, until, want string }{
		{"03:00", "03:05", "01-31 03:00:00 to 01-31 03:05:00"},
		{"03:10", "03:20:30", "01-30 03:10:00 to 01-30 03:20:30"},
		{"23:50", "0:10", "01-30 23:50:00 to 01-31 00:10:00"},
		{"2026-01-05 08:00", "09:00", "01-05 08:00:00 to 01-05 09:00:00"},
		{"2026-01-05", "2026-01-05T03:00:00Z", "01-05 00:00:00 to 01-05 04:00:00"},
		{"10m", "now", "01-31 02:52:00 to 01-31 03:02:00"},
		{"2d", "1h30m ago", "01-29 03:02:00 to 01-31 01:32:00"},
		{"5m", "10m", "ends before it begins"},
		{"25:00", "", "is not a time"},
		{"", "10", "is not a time"},
	} {
		const layout = "01-02 15:04:05"
		r, err := input.ParseRange(test.since, test.until, now)
		got := r.Since.In(now.Location()).Format(layout) + " to " + r.Until.In(now.Location()).Format(layout)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, test.want) {
			t.Errorf("%q, %q: got %s, want %s", test.since, test.until, got, test.want)
		}
	}
}

func store(t testing.TB, dir, name string, p *profile.Profile) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), pprof.Pack(p), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestLoadFolder(t *testing.T) {
	dir, at := t.TempDir(), func(seconds int) time.Time { return stackstest.Start.Add(time.Duration(seconds) * time.Second) }
	// Each window's samples are a bit of the total. The first lasts an hour, and the last has a name of no meaning.
	for i, start := range []int{-3600, 0, 10, 20, 7200} {
		recording := stackstest.Recording{Start: at(start)}
		if i == 0 {
			recording.Duration = time.Hour
		}
		p := recording.Profile(stackstest.Stack("main", 1<<i))
		store(t, dir, map[bool]string{false: pprof.Name(time.Unix(0, p.TimeNanos)), true: "saved.pprof"}[i == 4], p)
	}
	// This is read, and so warned of, only if its name does not rule it out.
	if err := os.WriteFile(filepath.Join(dir, pprof.Name(at(600))), []byte("\x1f\x8b"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := unix.Mkfifo(filepath.Join(dir, "pipe.pb.gz"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct {
		during input.Range
		want   string
	}{
		{input.Range{}, "11111, 1 warnings"},
		{input.Range{Since: at(0), Until: at(20)}, "00110, 0 warnings"},
		{input.Range{Since: at(10), Until: at(10)}, "00100, 0 warnings"},
		{input.Range{Since: at(-5), Until: at(5)}, "00011, 0 warnings"},
		{input.Range{Until: at(0)}, "00001, 0 warnings"},
		{input.Range{Since: at(25)}, "11000, 1 warnings"},
		{input.Range{Since: at(100), Until: at(200)}, "nothing was recorded"},
	} {
		warnings := 0
		sum := stacks.NewBuilder()
		err := input.Load([]string{dir}, test.during, input.Options{Warn: func(string, ...any) { warnings++ }}, sum.AddStream)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprintf("%05b, %d warnings", sum.Set().Total.Samples, warnings)
		}
		if !strings.HasPrefix(got, test.want) {
			t.Errorf("%v: got %s, want %s", test.during, got, test.want)
		}
	}
}

// BenchmarkLoadDay reads from a day of ten-second windows, each with 50 of 20,000 stacks.
func BenchmarkLoadDay(b *testing.B) {
	dir, random := b.TempDir(), rand.New(rand.NewPCG(1, 0))
	rows := stackstest.Random(random, 20_000, 20)
	for i := range 8640 {
		first := random.IntN(len(rows) - 50)
		p := stackstest.Recording{Start: stackstest.Start.Add(time.Duration(i) * 10 * time.Second)}.Profile(rows[first : first+50]...)
		store(b, dir, pprof.Name(time.Unix(0, p.TimeNanos)), p)
	}
	noon := stackstest.Start.Add(12 * time.Hour)
	for name, during := range map[string]input.Range{"five minutes": {Since: noon, Until: noon.Add(5 * time.Minute)}, "all": {}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := input.Load([]string{dir}, during, input.Options{Warn: b.Errorf}, stacks.NewBuilder().AddStream); err != nil {
					b.Fatal(err)
				}
			}
		})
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
		err := input.Load([]string{dir}, input.Range{}, input.Options{Warn: func(format string, args ...any) {
			warning, _, _ := strings.Cut(fmt.Sprintf(format, args...), ".pb.gz")
			leftOut += " " + strings.TrimPrefix(strings.TrimPrefix(warning, "left out "), dir+string(os.PathSeparator))
		}}, sum.AddStream)
		if got := fmt.Sprintf("%d profiles, left out%s", sum.Set().Profiles, leftOut); err != nil || got != c.want {
			t.Errorf("%s: got %s, want %s; %v", name, got, c.want, err)
		}
		if name == "heap last" && input.Load([]string{filepath.Join(dir, "00.pb.gz"), filepath.Join(dir, "02.pb.gz")}, input.Range{}, input.Options{Warn: t.Errorf}, stacks.NewBuilder().AddStream) == nil {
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
