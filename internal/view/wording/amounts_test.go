package wording

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kprof/kprof/internal/view/stacks"
)

func TestAmount(t *testing.T) {
	var got []string
	for _, amount := range []float64{0, 999_700, 10_101_010, -2.5e9, 86_400e9} {
		got = append(got, Amount(stacks.Measure{Unit: stacks.Nanoseconds}, amount))
	}
	for _, amount := range []float64{7, 0.25, -123_456, 3.2e9} {
		got = append(got, Amount(stacks.Measure{Unit: "count"}, amount))
	}
	want := []string{"0", "1.00 ms", "10.1 ms", "-2.50 s", "86,400 s", "7", "0.25", "-123,456", "3.20 G"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestPhrasesOfNothingAndOfOne(t *testing.T) {
	for want, got := range map[string]string{
		"0 s of CPU time":    Phrase(stacks.Measure{Name: "cpu", Unit: stacks.Nanoseconds}, 0),
		"0 B of allocations": Phrase(stacks.Measure{Name: "alloc_space", Unit: stacks.Bytes}, 0),
		"1 sample":           Phrase(stacks.Measure{Name: "samples", Unit: "count"}, 1),
		"1 lock wait":        Phrase(stacks.Measure{Name: "lock_waits", Unit: "count"}, 1),
		"1 wait":             Count(1, "wait"),
		"1,024 waits":        Count(1024, "wait"),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
