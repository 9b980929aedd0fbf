package recent

import (
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

func TestASpanIsAlwaysTheSameNumberOfWindows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const length = 10 * time.Second
		windows, random := New(length), rand.New(rand.NewPCG(1, 0))
		began := time.Now()
		cut := began
		for i := 1; i <= 45; i++ {
			// A window is cut a little after its tick, and handed over once its frames are named.
			time.Sleep(time.Until(began.Add(time.Duration(i)*length + time.Duration(random.Int64N(20e6)))))
			recording := stackstest.Recording{Start: cut, Duration: time.Since(cut)}
			cut = time.Now()
			time.Sleep(time.Duration(random.Int64N(8e9)))
			windows.Add(pprof.Stream{Profile: recording.Profile(stackstest.Stack("main", 1))})
			for span, want := range map[time.Duration]int{time.Second: 1, length: 1, 15 * time.Second: 2, time.Minute: 6, maxTime: 30} {
				set, err := windows.sum(span)
				if err != nil {
					t.Fatal(err)
				}
				if set.Profiles != min(want, i) {
					t.Fatalf("after %d windows, the last %v are %d windows, want %d", i, span, set.Profiles, min(want, i))
				}
			}
		}
	})
}
