package pprof_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"slices"
	"strings"
	"testing"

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
		"far too negative": {append(plain, "\x12\x0d\x10\x01\x10\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01"...), "too large"},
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
