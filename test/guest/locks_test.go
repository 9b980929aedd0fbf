//go:build guest

package guest

import (
	"testing"

	"github.com/kprof/kprof/test/harness"
)

var lockChecks = []check{
	{"waits for mmap_lock", func(t *testing.T, r results) {
		// PREEMPT_RT builds its read-write semaphores on rt_mutex, under other names.
		waits := r.profile(t, "locks").By("off_cpu").Matching(`;(rwsem_down_\w+_slowpath|rwbase_\w+_lock|__rwbase_read_lock|down_write\w*);(\w*(rt_mutex|rwbase)[^;]*;)*(schedule_preempt_disabled;)?schedule;`)
		expectUninterruptible(t, waits)
	}},
}

var rtLockChecks = []check{
	{"waits for sleeping spinlocks", func(t *testing.T, r results) {
		waits := r.profile(t, "rtlocks").By("off_cpu").Matching(`;schedule_rtlock;`)
		inKernelThreads := waits.Matching(`^ret_from_fork;kthread;`)
		t.Run("processes", func(t *testing.T) { expectUninterruptible(t, without(waits, inKernelThreads)) })
		t.Run("kernel threads", func(t *testing.T) { expectUninterruptible(t, inKernelThreads) })
	}},
}

// expectUninterruptible checks waits for a lock. One that was preempted or woken on its way to sleep is runnable.
func expectUninterruptible(t *testing.T, waits harness.Stacks) {
	t.Helper()
	blocked, sleeping := waits.Where("state", "uninterruptible"), waits.Where("state", "sleeping")
	t.Logf("of %.4f s, %.4f s are uninterruptible and %.4f s sleeping", waits.Seconds(), blocked.Seconds(), sleeping.Seconds())
	sleeping.ExpectNone(t, "waits for a lock that are labelled sleeping")
	waits.ExpectShare(t, "uninterruptible", blocked, 0.5)
}
