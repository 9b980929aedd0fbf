package serve

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

// seriesOf returns the series of some windows, once promtool has accepted them.
func seriesOf(t *testing.T, windows ...*profile.Profile) (series []string) {
	t.Helper()
	var sum counts
	var e exposition
	for _, window := range windows {
		sum.add(window)
	}
	sum.expose(&e)
	promtool := exec.Command(testenv.Tool(t, "promtool"), "check", "metrics")
	promtool.Stdin = strings.NewReader(e.String())
	if complaints, err := promtool.CombinedOutput(); err != nil {
		t.Errorf("promtool: %v\n%s", err, complaints)
	}
	for line := range strings.Lines(e.String()) {
		if name, ok := strings.CutPrefix(line, "kprof_"); ok {
			series = append(series, strings.ReplaceAll(strings.TrimSpace(name), `,kind=""`, ""))
		}
	}
	return series
}

func TestEachEventHasItsOwnMetricAndUnit(t *testing.T) {
	taskClock := stackstest.Profile(stackstest.Event("task-clock", "ext4`f", 5e8), stackstest.Event("page-faults", "ext4`f", 7))
	taskClock.SampleType[1].Unit = "nanoseconds"
	for name, c := range map[string]struct {
		window *profile.Profile
		want   []string
	}{
		"several": {stackstest.Events(), []string{
			`module_cpu_seconds_total{module="ext4"} 0.2`, `module_cpu_seconds_total{module="user"} 0.8`,
			`module_event_occurrences_total{event="func:vfs_read",module="vmlinux"} 10000`,
			`module_lock_wait_seconds_total{module="ext4"} 0.1`, `module_lock_wait_seconds_total{module="jbd2"} 0.2`,
			`module_lock_wait_seconds_total{module="vmlinux"} 0.7`,
			`module_lock_waits_total{module="ext4"} 10000`, `module_lock_waits_total{module="jbd2"} 20000`, `module_lock_waits_total{module="vmlinux"} 1030`,
			`module_alloc_bytes_total{module="ext4"} 3145728`, `module_alloc_bytes_total{module="jbd2"} 1048576`,
			`module_alloc_objects_total{module="ext4"} 3072`, `module_alloc_objects_total{module="jbd2"} 16384`,
			`lock_wait_seconds_total{lock="",lock_kind="spinlock",lock_state="spinning"} 0.3`,
			`lock_wait_seconds_total{lock="mmap_lock",lock_kind="rwsem:W",lock_state="sleeping"} 0.6`,
			`lock_wait_seconds_total{lock="mmap_lock",lock_kind="rwsem:W",lock_state="spinning"} 0.1`,
			`lock_waits_total{lock="",lock_kind="spinlock",lock_state="spinning"} 30000`,
			`lock_waits_total{lock="mmap_lock",lock_kind="rwsem:W",lock_state="sleeping"} 30`,
			`lock_waits_total{lock="mmap_lock",lock_kind="rwsem:W",lock_state="spinning"} 1000`,
			`slab_alloc_bytes_total{slab="ext4_inode_cache"} 3145728`, `slab_alloc_bytes_total{slab="jbd2_journal_handle"} 1048576`,
			`slab_alloc_objects_total{slab="ext4_inode_cache"} 3072`, `slab_alloc_objects_total{slab="jbd2_journal_handle"} 16384`,
		}},
		"waits": {stackstest.Profile(stackstest.Wait("ext4`f", time.Second).Times(3)), []string{
			`module_off_cpu_seconds_total{module="ext4"} 3`, `module_waits_total{module="ext4"} 3`,
		}},
		"no CPU": {stackstest.Profile(stackstest.Event("page-faults", "ext4`f", 7), stackstest.Event("kmem:kmalloc", "ext4`f", 20), stackstest.Event("pages", "ext4`f", 4096)), []string{
			`module_events_total{module="ext4"} 7`,
			`module_event_occurrences_total{event="kmem:kmalloc",module="ext4"} 20`, `module_event_occurrences_total{event="page-faults",module="ext4"} 7`,
			`module_page_bytes_total{module="ext4"} 4096`,
		}},
		"another clock": {taskClock, []string{
			`module_event_occurrences_total{event="page-faults",module="ext4"} 7`, `module_event_seconds_total{event="task-clock",module="ext4"} 0.5`,
		}},
	} {
		if diff := cmp.Diff(c.want, seriesOf(t, c.window)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestSeriesAreBounded(t *testing.T) {
	var windows []*profile.Profile
	for i := range maxSeries + 50 {
		name := fmt.Sprint("n", i)
		windows = append(windows, stackstest.Profile(stackstest.Stack(name+"`f", 100), stackstest.LockWait("f", name, "mutex", time.Second, 1), stackstest.Alloc("f", name, 8, 1)))
	}
	all := strings.Join(seriesOf(t, windows...), "\n") + "\n"
	for _, rest := range []string{
		`module_cpu_seconds_total{module="other"} 50`, `lock_waits_total{lock="other",lock_kind="mutex",lock_state="sleeping"} 50`, `slab_alloc_bytes_total{slab="other"} 400`,
	} {
		metric, _, _ := strings.Cut(rest, "{")
		if count := strings.Count("\n"+all, "\n"+metric+"{"); count != maxSeries+1 || !strings.Contains(all, rest+"\n") {
			t.Errorf("%s has %d series, or none is %s", metric, count, rest)
		}
	}
}
