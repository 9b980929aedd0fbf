package sampler

import (
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const sampleStat = "cpu  9 0 9 9 0 0 0 7 0 0\ncpu0 1 0 1 1 0 0 0 0 0 0\ncpu2 8 0 8 8 0 0 0 7 0 0\nintr 1 2 3 4 5 6 7 8 9\n"

func TestStolenTicksAreNoLoss(t *testing.T) {
	const period = uint64(time.Millisecond)
	for name, c := range map[string]struct {
		cpu               int
		all, wanted, lost uint64
	}{
		"no steal":            {0, 30, 30, 30},
		"steal explains all":  {2, 80, 80, 0},
		"steal explains some": {2, 100, 100, 20},
		"half are unwanted":   {2, 100, 50, 10},
	} {
		var late lateTicks
		late.update(make([]bpfLosses, 3), nil, period)
		counts := make([]bpfLosses, 3)
		counts[c.cpu].AllLateTicks, counts[c.cpu].LateTicks = c.all, c.wanted
		if got := late.update(counts, parseSteal(sampleStat), period); got != c.lost || late.update(counts, parseSteal(sampleStat), period) != got {
			t.Errorf("%s: %d lost, want %d", name, got, c.lost)
		}
	}
}

func FuzzSteal(f *testing.F) {
	f.Add(sampleStat)
	f.Fuzz(func(t *testing.T, stat string) {
		for cpu, stolen := range parseSteal(stat) {
			if stolen < 0 {
				t.Errorf("CPU %d lost %v", cpu, stolen)
			}
		}
	})
}

func TestPMUThatCannotCountGuestsIsUsed(t *testing.T) {
	open := func(attr *unix.PerfEventAttr) (int, error) {
		if attr.Bits&unix.PerfBitExcludeGuest == 0 {
			return -1, unix.EOPNOTSUPP
		}
		return 7, nil
	}
	if fd, err := openOrExcludeGuests(unix.PerfEventAttr{Type: unix.PERF_TYPE_HARDWARE}, open); fd != 7 || err != nil {
		t.Errorf("got %d, %v", fd, err)
	}
}
