package flame

import (
	"slices"
	"testing"
	"time"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

const ms = time.Millisecond

// waits makes waits of one length, one after another, from a time on.
func waits(from, length time.Duration, count int) (rows []stackstest.Row) {
	for i := range time.Duration(count) {
		rows = append(rows, stackstest.Wait("main rest", length).Times(1).At(from+i*length))
	}
	return rows
}

func TestStalls(t *testing.T) {
	stall := stackstest.Wait("main ext4`culprit", 60*ms).Times(1).At(9 * time.Second)
	work := stackstest.Stack("main work", 500).At(0)
	lock := stackstest.LockWait("main grow", "mmap_lock", "rwsem:W", 30*ms, 1).Number(schema.LabelTID, 1).At(0)
	sharedLock := lock.HeldBy("other", "run hold")
	sharedLock.Count = 0
	for name, test := range map[string]struct {
		rows []stackstest.Row
		want []time.Duration
	}{
		"among short waits":      {append(waits(0, ms, 1000), stall), []time.Duration{60 * ms}},
		"among waits of 10 ms":   {append(waits(0, 10*ms, 100), stall), []time.Duration{60 * ms}},
		"in a busy thread":       {[]stackstest.Row{work, stall}, []time.Duration{60 * ms}},
		"after idling":           {append(slices.Concat(waits(0, 8*time.Second, 1), waits(8*time.Second, ms, 1000)), stall), []time.Duration{60 * ms}},
		"among waits like it":    {append(waits(0, 40*ms, 100), stall), nil},
		"in an idle thread":      {append(waits(0, time.Second, 8), stall), nil},
		"in another's time":      {[]stackstest.Row{work.Number(schema.LabelTID, 1), stall.Number(schema.LabelTID, 2)}, nil},
		"for a lock held by two": {[]stackstest.Row{lock, sharedLock}, []time.Duration{60 * ms}},
	} {
		// A filter that hides the thread's other time changes nothing.
		for _, filter := range []stacks.Filter{{}, {Where: []stacks.Condition{{Label: "module", Not: true, Values: []string{"vmlinux"}}}}} {
			g, err := NewFiltered(stackstest.Sum(t, stackstest.Profile(test.rows...)), &filter, "")
			if err != nil {
				t.Fatal(err)
			}
			var got []time.Duration
			for _, stall := range g.page().Timeline.Stalls {
				got = append(got, stall.Length)
			}
			if !slices.Equal(got, test.want) {
				t.Errorf("%s, with %+v: the stalls last %v, want %v", name, filter, got, test.want)
			}
		}
	}
}

func TestAPageLeavesOutOnlyLabelsThatWouldSwellIt(t *testing.T) {
	for threads, want := range map[int64][]string{20: nil, 2000: {schema.LabelTID}} {
		var rows []stackstest.Row
		for tid := range threads {
			rows = append(rows, stackstest.Stack("main work", 1).Number(schema.LabelTID, tid).Number(schema.LabelPID, tid%2))
		}
		p := graphOf(t, rows, "", "").page()
		var samples int64
		for _, count := range p.Tracks[0].Counts {
			samples += count
		}
		hasPID := slices.ContainsFunc(p.Labels, func(label pageLabel) bool { return label.Name == schema.LabelPID })
		if !slices.Equal(p.DroppedLabels, want) || !hasPID || samples != threads || len(p.members) > 20 {
			t.Errorf("%d threads: %d stacks with %d samples, and the labels %v but not %q", threads, len(p.members), samples, p.Labels, p.DroppedLabels)
		}
	}
}
