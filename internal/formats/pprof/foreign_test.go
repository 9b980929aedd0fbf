package pprof_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

func TestUnits(t *testing.T) {
	for unit, want := range map[string]string{
		"microseconds": "nanoseconds 3000", "μs": "nanoseconds 3000", "MS": "nanoseconds 3000000", "s": "nanoseconds 3000000000",
		"hrs": "nanoseconds 10800000000000", "kilobytes": "bytes 3072", "MB": "bytes 3145728", "b": "bytes 3", "cycles": "cycles 3",
	} {
		measure := &profile.ValueType{Type: "x", Unit: unit}
		p := &profile.Profile{SampleType: []*profile.ValueType{measure}, PeriodType: measure, Period: 3, Sample: []*profile.Sample{{Value: []int64{3}}}}
		s, err := pprof.Decode(bytes.NewReader(pprof.Pack(p)))
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(s.SampleType[0].Unit, " ", s.Collect().Sample[0].Value[0]); got != want || fmt.Sprint(s.PeriodType.Unit, " ", s.Period) != want {
			t.Errorf("%s: got %s and a period of %d, want %s", unit, got, s.Period, want)
		}
		p.Sample[0].Value[0] = 1 << 60
		if _, err := pprof.Decode(bytes.NewReader(pprof.Pack(p))); (err == nil) != strings.HasSuffix(want, " 3") {
			t.Errorf("%s: a huge value gives %v", unit, err)
		}
	}
}

func TestDropsFramesAsTheLibraryDoes(t *testing.T) {
	p := stackstest.Profile(stackstest.Random(rand.New(rand.NewPCG(1, 2)), 300, 10)...)
	for i := 1; i < len(p.Location); i += 3 {
		p.Location[i].Line = append(p.Location[i].Line, p.Location[i-1].Line...)
	}
	p.DropFrames, p.KeepFrames = ".*[1-3]", ".*[12]2"
	s, err := pprof.Decode(bytes.NewReader(pprof.Pack(p)))
	whole := p.String()
	if err != nil || p.RemoveUninteresting() != nil || p.String() == whole {
		t.Fatal("nothing was dropped", err)
	}
	if s.Collect().String() != p.Copy().String() {
		t.Error("the stacks differ from the library's")
	}
}

func legacyProfiles() map[string]int64 {
	var cpu []byte
	for _, word := range []uint64{0, 3, 0, 10_000, 0, 5, 2, 0x1010, 0x1020, 0, 1, 0} {
		cpu = binary.LittleEndian.AppendUint64(cpu, word)
	}
	return map[string]int64{
		string(cpu) + "00001000-00002000 r-xp 00000000 00:00 0 /bin/app\n":                                       50_000_000,
		"heap profile: 2: 96 [2: 96] @ heapprofile\n2: 96 [2: 96] @ 0x10 0x20\n":                                 96,
		"\ufeff# saved\r\ngoroutine profile: total 3\r\n3 @ 0x10 0x20\r\n#\t0x10\tmain.f\r\n":                    3,
		"--- mutex:\rcycles/second=1000000000\rsampling period=1\r700 2 @ 0x10 0x20\r":                           700,
		"--- contentionz 1 ---\nformat = java\nresolution = microseconds\n 7 1 @ 0x3\n\n 0x3 a.B.f (B.java:4)\n": 7000,
		"--- threadz 1 ---\n\n--- Thread 7f (name: a/1) stack: ---\n 0x10\n--- Memory map: ---":                  1,
	}
}

func TestLegacyFormats(t *testing.T) {
	for data, want := range legacyProfiles() {
		for _, file := range [][]byte{[]byte(data), zipped([]byte(data))} {
			s, err := pprof.DecodeLegacy(bytes.NewReader(file), pprof.OnlyNew)
			if err != nil || !pprof.IsLegacy([]byte(data)) {
				t.Fatalf("%q: %v", data, err)
			}
			if survey, _ := s.Survey(); survey.Totals[len(survey.Totals)-1] != want {
				t.Errorf("%q: got %d, want %d", data, survey.Totals, want)
			}
		}
	}
	bomb := zipped(append([]byte("goroutine profile: total 1\n"), bytes.Repeat([]byte("1 @ 0x1\n"), 1<<20+1)...))
	if _, err := pprof.DecodeLegacy(bytes.NewReader(bomb), pprof.OnlyNew); err == nil || !strings.Contains(err.Error(), "gunzip") {
		t.Errorf("a bomb gives %v", err)
	}
}

func FuzzDecodeLegacy(f *testing.F) {
	for data := range legacyProfiles() {
		f.Add([]byte(data))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if s, err := pprof.DecodeLegacy(bytes.NewReader(data), pprof.OnlyNew); err == nil {
			if err := s.Collect().CheckValid(); err != nil {
				t.Fatal(err)
			}
		}
	})
}
