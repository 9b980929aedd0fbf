package stacks_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
	"github.com/kprof/kprof/internal/view/wording"
)

const ms = time.Millisecond

// filterOf reads words such as comm=app, focus:main, ignore:idle and module:ext4.
func filterOf(t *testing.T, words string) *stacks.Filter {
	f := &stacks.Filter{}
	for word := range strings.FieldsSeq(words) {
		switch kind, rest, _ := strings.Cut(word, ":"); kind {
		case "focus":
			f.Focus = append(f.Focus, regexp.MustCompile(rest))
		case "ignore":
			f.Ignore = append(f.Ignore, regexp.MustCompile(rest))
		case "module":
			f.Modules = append(f.Modules, rest)
		default:
			c, err := stacks.ParseCondition(word)
			if err != nil {
				t.Fatal(err)
			}
			f.AddWhere(c)
		}
	}
	return f
}

// threads has rows of 1, 2, 4... samples, so that a sum tells which were kept.
func threads(t *testing.T) *stacks.Set {
	return stackstest.Sum(t, stackstest.Profile(
		stackstest.Stack("main submit ext4`write", 1).With("thread", "fio").Number("cpu", 0),
		stackstest.Stack("vmlinux`worker ext4`write", 2).With("thread", "iou-wrk-7").Number("cpu", 1),
		stackstest.Stack("vmlinux`worker jbd2`commit", 4).With("thread", "iou-wrk-8", "syscall", "fsync").Number("cpu", 1),
		stackstest.Stack("main idle", 8).With("thread", "a,b", "comm", "other"),
		stackstest.Stack("vmlinux`kthread", 16).With("comm", "kworker/0:1", "workqueue", "events"),
	))
}

func TestFilters(t *testing.T) {
	set := threads(t)
	for words, want := range map[string]int64{
		"thread=fio": 1, "thread=fio,iou-wrk-7": 3, "thread=fio thread=iou-wrk-7": 3, "thread=iou*": 6, "thread=*-*8": 4, "thread=*o": 1, `thread=a\,b`: 8,
		"thread!=fio thread!=iou*": 24, "thread=[none]": 16, "thread=iou* syscall!=fsync": 2, "cpu=0": 1, "cpu=1 module=ext4": 2,
		"comm=other": 8, "comm=kworker/0:1": 16, "comm=kworker:events": 16, "process=app": 7,
		"focus:main": 9, "focus:main focus:write": 1, "focus:main|write": 11, "ignore:main ignore:commit": 18, "focus:work ignore:^wr": 4,
		"module:ext4 module:jbd2": 7, "module:ext4 module:ext4": 3, "module:ext4 thread=fio": 1,
	} {
		if got := filterOf(t, words).Apply(set).Total.Samples; got != want {
			t.Errorf("%s keeps %d samples, want %d", words, got, want)
		}
	}
}

func TestSharesAreOfTheSlice(t *testing.T) {
	set := filterOf(t, "thread=iou* module:ext4 ignore:idle").Apply(threads(t))
	expect(t, []any{set.Total.Samples, set.Whole.Samples, set.All.Samples, wording.Filter(set), wording.Headline(set, stacks.CPU)},
		[]any{int64(2), int64(6), int64(31), "through ext4, where thread=iou*, without idle", "20.0 ms of CPU time in 2 samples, 6.5% of the profile"})
}

func TestCheckListsWhatIsThere(t *testing.T) {
	set := threads(t)
	for words, want := range map[string]string{
		"thraed=fio": "the labels present are comm, context, cpu, module, subsystem, syscall, thread, workqueue", "lock=x": "which is recorded with -e locks",
		"thread=fi": `the values of thread are a\,b, iou-wrk-8, iou-wrk-7, fio`, "focus:nope": "no function matches nope", "module:xfs module:zfs": "xfs or zfs; the modules present",
	} {
		_, err := filterOf(t, words).Check(set)
		expectError(t, err, want)
	}
	for words, want := range map[string]int{"thread=fio,fi": 1, "thread!=fi": 1, "container!=x": 1, "ignore:nope module:ext4 module:xfs": 2, "thread=fio cpu=1": 0} {
		warnings, err := filterOf(t, words).Check(set)
		expect(t, []any{len(warnings), err}, []any{want, nil})
	}
	_, err := (&stacks.Filter{From: time.Second}).Check(set)
	expectError(t, err, "record it with --timeline")
}

func TestLabelsDoNotCopyFrames(t *testing.T) {
	p := stackstest.Profile(stackstest.Stack("main f", 1).Number("tid", 1), stackstest.Stack("main f", 1).Number("tid", 2))
	set := stackstest.Sum(t, p)
	expect(t, &set.Stacks[0].Frames[0] == &set.Stacks[1].Frames[0], true)
	set, _ = stacks.FromKeeping(nil, p)
	expect(t, len(set.Stacks), 1)
}

func TestRangeCountsOverlapsAcrossProfiles(t *testing.T) {
	second := stackstest.Recording{Start: stackstest.Start.Add(20 * time.Second)}
	lock := stackstest.LockWait("main vmlinux`f", "x", "mutex", 100*ms, 1).Number("tid", 7).At(3 * time.Second)
	spun, slept := lock.With(schema.LabelLockState, schema.LockSpinning), lock
	spun.Amount, slept.Amount, slept.Count = int64(20*ms), int64(80*ms), 0
	set := stackstest.Sum(t,
		second.Profile(stackstest.Stack("main work", 4).At(time.Second), stackstest.Wait("main rest", ms).Times(3).At(0), spun, slept),
		stackstest.Profile(stackstest.Stack("main work", 1).At(0), stackstest.Stack("main work", 2).At(time.Second), stackstest.Wait("main rest", time.Second).Times(1).At(505*ms)))
	for _, test := range []struct {
		from, to      time.Duration
		samples       int64
		off, spinning time.Duration
		seconds       float64
	}{
		{0, time.Second, 1, 495 * ms, 0, 1}, {time.Second, 0, 6, 508 * ms, 20 * ms, 19}, {600 * ms, 700 * ms, 0, 100 * ms, 0, 0.1},
		{9 * time.Second, 23050 * ms, 4, 3 * ms, 10 * ms, 4.05},
	} {
		part := (&stacks.Filter{From: test.from, To: test.to}).Apply(set)
		expect(t, []any{part.Total.Samples, time.Duration(part.Total.Off), time.Duration(part.Total.Spinning()), part.Seconds(stacks.CPU)},
			[]any{test.samples, test.off, test.spinning, test.seconds})
	}
}

func TestRangesAddUpToTheWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	rows := stackstest.Random(random, 300, 6)
	for i := range rows {
		rows[i].Waited *= 20
		rows[i] = rows[i].At(time.Duration(random.Int64N(1e10)))
	}
	set := stackstest.Sum(t, stackstest.Profile(rows...))
	for range 20 {
		cut := time.Duration(1 + random.Int64N(1e10))
		sum := (&stacks.Filter{To: cut}).Apply(set).Total
		sum.Add((&stacks.Filter{From: cut}).Apply(set).Total)
		expect(t, []int64{sum.Samples, sum.On, sum.Off}, []int64{set.Total.Samples, set.Total.On, set.Total.Off})
	}
}

func TestLongestJoinsTheWindowsOfAWait(t *testing.T) {
	wait := func(tid int64, length, start time.Duration, count int64) stackstest.Row {
		row := stackstest.Wait("main rest", length).Times(1).Number("tid", tid).At(start)
		row.Waits = count
		return row
	}
	// The second window's clock is a little off.
	next := stackstest.Recording{Start: stackstest.Start.Add(10*time.Second + time.Microsecond)}
	set := stackstest.Sum(t, stackstest.Profile(wait(1, time.Second, 9*time.Second, 1), wait(2, 500*ms, 9*time.Second, 1)),
		next.Profile(wait(1, 2*time.Second, -time.Second, 0).WokenBy("timer", "tick"), wait(1, 20*ms, 2*time.Second, 1)))
	var got []string
	for _, w := range set.Longest(stacks.OffCPU) {
		got = append(got, fmt.Sprint(w.Start.Round(ms), " ", w.Length, " ", w.Label("waker")))
	}
	expect(t, got, []string{"9s 3s timer", "9s 500ms ", "12s 20ms "})
}

func FuzzParseCondition(f *testing.F) {
	f.Add(`thread!=a\,b,c*`)
	f.Fuzz(func(t *testing.T, s string) {
		if c, err := stacks.ParseCondition(s); err == nil && (c.Label == "" || len(c.Values) == 0 || strings.ContainsAny(c.String(), "\x00\x1b\n")) {
			t.Errorf("%q gives %+v", s, c)
		}
	})
}
