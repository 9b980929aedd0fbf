package report

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

var styles = regexp.MustCompile("\x1b\\[[0-9]+m")

// everyTable writes each kind of table of a set.
func everyTable(t *testing.T, set *stacks.Set, terminal Terminal) string {
	t.Helper()
	var out strings.Builder
	comparison, err := stacks.Compare(stackstest.Sum(t, stackstest.Profile(stackstest.Mixed()...)), set, stacks.Wall)
	for _, by := range []stacks.By{stacks.ByModule, stacks.BySubsystem, stacks.ByFunction, stacks.ByProcess, stacks.ByCallSite} {
		if err == nil {
			err = Write(&out, set, Options{By: by, Value: stacks.Wall, Terminal: terminal})
		}
		if err == nil {
			err = WriteDiff(&out, comparison, Options{By: by, Terminal: terminal})
		}
	}
	if err == nil {
		err = Write(&out, set.Through("ext4"), Options{Value: stacks.CPU, Limit: 1, Terminal: terminal})
	}
	if err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func awkward(t *testing.T) *stacks.Set {
	long := stackstest.Stack("main ext4`"+strings.Repeat("long_", 60)+" ext4`"+strings.Repeat("宽", 50), 9)
	return stackstest.Sum(t, stackstest.Profile(append(append(stackstest.Mixed(), stackstest.HostileRows()...), long)...))
}

func TestTablesFitAndHoldOnlyText(t *testing.T) {
	set := awkward(t)
	for _, width := range []int{1, 10, 25, 40, 60, 80, 132} {
		plain := everyTable(t, set, Terminal{Width: width})
		for line := range strings.SplitSeq(plain, "\n") {
			if text.Width(line) > width || text.Printable(line) != line {
				t.Errorf("at width %d: %q", width, line)
			}
		}
		coloured := everyTable(t, set, Terminal{Width: width, Colour: true})
		if coloured == plain || styles.ReplaceAllString(coloured, "") != plain {
			t.Errorf("at width %d, colour adds nothing, or more than styles", width)
		}
	}
}

func TestReportsFitOneScreen(t *testing.T) {
	set := stackstest.Sum(t, stackstest.Profile(stackstest.Random(rand.New(rand.NewPCG(1, 0)), 2000, 20)...))
	for _, height := range []int{23, 30, 49} {
		o := Options{By: stacks.ByFunction, Value: stacks.CPU, Height: height, Terminal: Terminal{Width: 80}}
		var table, diff, overview strings.Builder
		err := errors.Join(Write(&table, set, o), WriteDiff(&diff, &stacks.Comparison{Old: set, New: set, Value: o.Value}, o))
		o.By = ""
		if err := errors.Join(err, Write(&overview, set.Through("ext4"), o)); err != nil {
			t.Fatal(err)
		}
		for _, out := range []string{table.String(), diff.String(), overview.String()} {
			if lines := strings.Count(out, "\n"); lines > height || lines < height-2 {
				t.Errorf("%d lines for a height of %d:\n%s", lines, height, out)
			}
		}
	}
}

func TestEveryEventFitsTheTerminal(t *testing.T) {
	var rows []stackstest.Row
	for i, row := range append(stackstest.Random(rand.New(rand.NewPCG(2, 0)), 200, 8), stackstest.HostileRows()...) {
		name := stackstest.Hostile[i%len(stackstest.Hostile)]
		lock := stackstest.LockWait("", name, name, time.Duration(i+1)*time.Millisecond, 1).HeldBy(name, "main vmlinux`unlock").With("thread", name)
		alloc, call := stackstest.Alloc("", name, 64, 2), stackstest.Event("func:f", "", 5)
		lock.Frames, alloc.Frames, call.Frames = slices.Concat(row.Frames, lock.Frames), row.Frames, row.Frames
		rows = append(rows, lock.At(0), alloc.At(0), call.At(0))
	}
	set := stackstest.Sum(t, stackstest.Profile(rows...))
	function, err := NewFunction(set, "main", "")
	longest, longestErr := NewLongest(set, set, "")
	if err := errors.Join(err, longestErr); err != nil {
		t.Fatal(err)
	}
	writers := []func(io.Writer, Options) error{function.Write, longest.Write}
	for _, value := range set.Values() {
		writers = append(writers, func(w io.Writer, o Options) error { o.Value = value; return Write(w, set, o) })
	}
	for _, write := range writers {
		for _, width := range []int{10, 80, 132} {
			var out strings.Builder
			if err := write(&out, Options{Height: 30, Terminal: Terminal{Width: width}}); err != nil {
				t.Fatal(err)
			}
			lines := strings.Split(strings.TrimSuffix(out.String(), "\n"), "\n")
			if width >= 80 && len(lines) > 30 || slices.ContainsFunc(lines, func(line string) bool { return text.Width(line) > width || text.Printable(line) != line }) {
				t.Errorf("at width %d:\n%s", width, &out)
			}
		}
	}
}

func TestFunctionThatRecursAndInlines(t *testing.T) {
	p := stackstest.Profile(stackstest.Stack("main walk walk", 1), stackstest.Stack("main other walk walk visit", 2), stackstest.Stack("main", 4))
	leaf := *p.Sample[0].Location[0]
	leaf.Address++
	leaf.Line = append([]profile.Line{{Function: &profile.Function{Name: "helper", Filename: "helper.h"}, Line: 7}}, leaf.Line...)
	p.Sample[0].Location[0] = &leaf
	set, err := stacks.FromKeeping(func(string) bool { return true }, p)
	if err != nil {
		t.Fatal(err)
	}
	f, err := NewFunction(set, "walk", "")
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, rows := range []Rows{f.own, f.callers, f.callees, f.offsets} {
		for _, row := range rows.Rows {
			got = append(got, fmt.Sprintf("%s%s %d/%d", row.Name, strings.TrimPrefix(row.CallSite, "walk"), row.Self.Samples, row.Total.Samples))
		}
	}
	want := []string{"walk 0/3", "other 2/2", "main 1/1", "visit 2/2", "helper 1/1", "walk+0x2b/0x100 1/1", "walk+0x2a/0x100 0/2"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestPipesGetWholeNames(t *testing.T) {
	if out := everyTable(t, awkward(t), Terminal{}); !strings.Contains(out, strings.Repeat("long_", 60)+"+0x2a/0x100") {
		t.Errorf("the long name is cut:\n%s", out)
	}
}

func TestAWakerIsNamedPastTheCodeOfItsLock(t *testing.T) {
	for frames, want := range map[string]string{
		"main compact __pthread_mutex_unlock __lll_lock_wake vmlinux`futex_wake":      "compact",
		"main.compact sync.(*Mutex).Unlock runtime.futex vmlinux`futex_wake":          "main.compact",
		"vmlinux`kthread jbd2`commit vmlinux`__wake_up_common vmlinux`try_to_wake_up": "commit",
	} {
		set := stackstest.Sum(t, stackstest.Profile(stackstest.Wait("main", 1).WokenBy("other", frames)))
		if got := ByWakingFunction(set.Stacks[0], nil).Name; got != want {
			t.Errorf("%s: got %s, want %s", frames, got, want)
		}
	}
}

func TestSummary(t *testing.T) {
	var out strings.Builder
	if err := WriteSummary(&out, stackstest.Profile(stackstest.Mixed()...)); err != nil {
		t.Fatal(err)
	}
	want := `Top modules:   user 30.0%, ext4 25.0%, vmlinux 16.0%, jbd2 15.0%, nf_tables 10.0%
Top functions: compute 30.0%, memcpy [vmlinux] 25.0%, jbd2_journal_stop [jbd2] 15.0%
               vfs_read [vmlinux] 11.0%, nft_do_chain [nf_tables] 10.0%
Top waits:     jbd2_log_wait_commit [jbd2] 3.00 s, do_nanosleep [vmlinux] 1.00 s
`
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
