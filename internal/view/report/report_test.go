package report

import (
	"errors"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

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
