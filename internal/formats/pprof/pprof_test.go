package pprof_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"
	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

func encoded(t testing.TB, write func(io.Writer) error) []byte {
	t.Helper()
	var out bytes.Buffer
	if err := write(&out); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func zipped(data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(data)
	w.Close()
	return out.Bytes()
}

func TestBadFilesAreNamed(t *testing.T) {
	good := encoded(t, stackstest.Profile(stackstest.Mixed()...).Write)
	plain := slices.Clip(pprof.Encode(stackstest.Profile(stackstest.Stack("main", 1))))
	damaged := bytes.Clone(good)
	damaged[len(damaged)-6] ^= 1
	for name, test := range map[string]struct {
		data []byte
		want string
	}{
		"empty":         {nil, "empty"},
		"perf.data":     {[]byte("PERFILE2\x68\x00"), "perf.data"},
		"perf.data.gz":  {zipped([]byte("PERFILE2\x68\x00")), "perf.data"},
		"program":       {[]byte("\x7fELF\x02\x01\x01\x00"), "a program"},
		"folded stacks": {[]byte("app;main;f 3\n"), "text"},
		"picture":       {[]byte("\x89PNG\r\n\x1a\n\x00\x00"), "not a pprof profile"},
		"checksum":      {damaged, "damaged"},
		// Gzip members may follow one another.
		"bomb":             {bytes.Repeat(zipped(make([]byte, 1<<20)), 2048), "not a pprof profile"},
		"a huge record":    {zipped([]byte("\x32\x80\x80\x80\x80\x01")), "a record of over 128 MiB"},
		"samples":          {bytes.Repeat([]byte{0x12, 0}, pprof.MaxSamples+1), "limit of 8 million samples"},
		"functions":        {zipped(bytes.Repeat([]byte{0x2a, 0}, 2<<20)), "the limit for a file of its size"},
		"no such location": {append(plain, "\x12\x06\x08\x7f\x10\x01\x10\x01"...), "a location that is not there"},
		"no such string":   {append(plain, "\x12\x05\x1a\x03\x08\xff\x7f"...), "a string that is not there"},
		"too few values":   {append(plain, "\x12\x02\x10\x01"...), "values do not match"},
		"negative":         {pprof.Pack(stackstest.Profile(stackstest.Stack("main", -1))), "negative values"},
	} {
		if _, err := pprof.Decode(bytes.NewReader(test.data)); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want %q", name, err, test.want)
		}
	}
}

func TestCutFilesAreNamed(t *testing.T) {
	p := stackstest.Profile(stackstest.Mixed()...)
	packed, plain := encoded(t, p.Write), encoded(t, p.WriteUncompressed)
	// An uncompressed profile has no end mark, so a cut among the comments at its end may not show.
	for data, cuts := range map[*[]byte][2]int{&packed: {2, len(packed)}, &plain: {30, len(plain) / 2}} {
		if _, err := pprof.Decode(bytes.NewReader(*data)); err != nil {
			t.Fatal(err)
		}
		for size := cuts[0]; size < cuts[1]; size++ {
			if _, err := pprof.Decode(bytes.NewReader((*data)[:size])); err == nil || !strings.Contains(err.Error(), "cut") {
				t.Fatalf("%d of %d bytes: got %v", size, len(*data), err)
			}
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(encoded(f, stackstest.Profile(stackstest.Mixed()...).WriteUncompressed))
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := pprof.Decode(bytes.NewReader(data))
		if err != nil {
			return
		}
		sum := stacks.NewBuilder()
		if sum.AddStream(p) != nil {
			return
		}
		set := sum.Set()
		for _, by := range []stacks.By{stacks.ByModule, stacks.BySubsystem, stacks.ByFunction, stacks.ByCallSite} {
			var sum stacks.Weight
			for _, row := range set.Tally(stacks.Wall, by.Grouping()) {
				sum.Add(row.Self)
			}
			if sum != set.Total {
				t.Errorf("by %s: %v, want %v", by, sum, set.Total)
			}
		}
	})
}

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
		r, err := pprof.ParseRange(test.since, test.until, now)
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
	if err := os.WriteFile(filepath.Join(dir, name), encoded(t, p.Write), 0o600); err != nil {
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
		during pprof.Range
		want   string
	}{
		{pprof.Range{}, "11111, 1 warnings"},
		{pprof.Range{Since: at(0), Until: at(20)}, "00110, 0 warnings"},
		{pprof.Range{Since: at(10), Until: at(10)}, "00100, 0 warnings"},
		{pprof.Range{Since: at(-5), Until: at(5)}, "00011, 0 warnings"},
		{pprof.Range{Until: at(0)}, "00001, 0 warnings"},
		{pprof.Range{Since: at(25)}, "11000, 1 warnings"},
		{pprof.Range{Since: at(100), Until: at(200)}, "nothing was recorded"},
	} {
		warnings := 0
		sum := stacks.NewBuilder()
		err := pprof.Load([]string{dir}, test.during, sum.AddStream, func(string, ...any) { warnings++ })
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
	for name, during := range map[string]pprof.Range{"five minutes": {Since: noon, Until: noon.Add(5 * time.Minute)}, "all": {}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := pprof.Load([]string{dir}, during, stacks.NewBuilder().AddStream, b.Errorf); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
