//go:build guest

package guest

import (
	"strings"
	"testing"

	"github.com/kprof/kprof/test/harness"
)

const (
	underMain  = `^_start;.*;main;`
	compressed = `;\[workqueue btrfs-delalloc\];.*compress_file_range`
)

var causeChecks = []check{
	{"queued work", func(t *testing.T, r results) {
		work := r.profile(t, "causes").OnCPU().Matching(`;compress_file_range[^[]*$`).Uninterrupted()
		work.ExpectMostly(t, underMain+`write_(much|little);.*`+compressed, 0.9)
		flushed := work.Matching(`;write_much;`)
		flushed.ExpectMostly(t, `;write_chunks;.*sys_fdatasync;.*`+compressed, 0.9)
		flushed.ExpectLabels(t, 1, "cause=workqueue", "comm=writers", "context=kthread", "workqueue=btrfs-delalloc", "syscall=")
	}},
	{"writeback", func(t *testing.T, r results) {
		work := r.profile(t, "causes").OnCPU().Matching(`;compress_file_range[^[]*$`)
		work.Matching(`;write_little;`).ExpectMostly(t, `sys_pwrite64;.*;\[writeback\];.*`+compressed, 0.95)
		work.Matching(`;sync_all;`).ExpectNone(t, "charged to the process that synced")
	}},
	{"delayed work", func(t *testing.T, r results) { expectDelayedWork(t, r.profile(t, "causes")) }},
	{"io_uring", func(t *testing.T, r results) {
		work := r.profile(t, "causes").OnCPU().Matching(`;io_wq_submit_work`).Uninterrupted()
		work.ExpectMostly(t, underMain+`submit_(much|little);read_in_worker;.*;\[io_uring\];`, 0.9)
		work.ExpectLabels(t, 0.9, "cause=io_uring", "comm=uring")
	}},
	{"waker", func(t *testing.T, r results) {
		waits := r.profile(t, "causes").By("waits").Where("state", "sleeping").Matching(underMain + `await_bell;`)
		waits.ExpectMostly(t, `;__schedule;\[woken by\];[^[]*;ring_bell;.*pipe_write`, 0.9)
		waits.ExpectLabels(t, 0.9, "waker=ringer")
	}},
	{"wake-up from an interrupt", func(t *testing.T, r results) {
		waits := r.profile(t, "causes").By("waits").Where("state", "sleeping").Matching(underMain + `nap;`)
		waits.ExpectMostly(t, `;\[woken by\];.*hrtimer`, 0.9)
		waits.Matching(`stay_busy`).ExpectNone(t, "with the stack that was interrupted")
		// PREEMPT_RT runs these timers in a thread.
		waits.ExpectShare(t, "woken by the timer", waits.Filter(func(row harness.Stack) bool {
			waker := row.Tag("waker")
			return waker == "[interrupt]" || strings.HasPrefix(waker, "ktimers/") || strings.HasPrefix(waker, "ksoftirqd/")
		}), 0.9)
	}},
	{"context and system call", func(t *testing.T, r results) {
		own := r.profile(t, "causes").OnCPU().Where("cause", "").Uninterrupted()
		own.Matching(`;stay_busy$`).ExpectLabels(t, 1, "context=user", "syscall=")
		own.Matching(`sys_inotify_add_watch;`).ExpectLabels(t, 0.98, "context=task", "syscall=inotify_add_watch")
	}},
	{"doctor on causes", func(t *testing.T, r results) { harness.ExpectText(t, r["doctor"], `(?m)^ok +causes`) }},
}

// expectDelayedWork checks the workload watches. Its work is too brief to be sampled for certain, but it also waits for a grace period.
func expectDelayedWork(t *testing.T, all harness.Stacks) {
	t.Helper()
	work := all.Matching(`;fsnotify_mark_destroy_workfn`)
	if len(work.Matching(underMain+`churn_watches;.*;\[workqueue events\w*\];`).Rows) == 0 {
		t.Errorf("none of these lies under the process that set the timer:%v", work.By("waits"))
	}
}
