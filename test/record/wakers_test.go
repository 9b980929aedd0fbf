package record

import (
	"testing"
	"time"

	h "github.com/kprof/kprof/test/harness"
)

// recordWakers returns the sleeps of a function of wakers.c, weighed by their count.
func recordWakers(t *testing.T, job, length, function string) (h.Stacks, *h.Process) {
	run := h.Record(t, "--causes", "--off-cpu", "--", h.Workload(t, "wakers.c"), job, length)
	return run.Profile().By("waits").Where("state", "sleeping").Matching(fromMain + function + `;`), run
}

func TestRareHolderIsTheWakerOfLongStalls(t *testing.T) {
	const wokenFrom = `;__schedule;\[woken by\];clone3?;start_thread;`
	waits, run := recordWakers(t, "mutex", "2.5", "need_mutex")
	stalls := waits.Matching(`futex.*;__schedule`)
	isLong := func(row h.Stack) bool { return waitLength(t, row) >= 20*time.Millisecond }
	long, short := stalls.Filter(isLong), stalls.Filter(func(row h.Stack) bool { return !isLong(row) })

	// A busy machine can stall the frequent holder too, so the workload counts both kinds.
	behindRare, others := run.Numbers()[0], run.Numbers()[1]
	named := long.Where("waker", "rare").Matching(wokenFrom + `hold_long;.*futex_wake`)
	t.Logf("%.0f of %.0f long stalls name the rare holder, and %.0f should", named.Total(), long.Total(), behindRare)
	if behindRare == 0 || named.Total() != behindRare || long.Total() > behindRare+others {
		t.Errorf("the workload had %.0f other long stalls; the profile has:%v", others, long)
	}
	named.Filter(func(row h.Stack) bool { return row.Tag("waker_pid") != row.Tag("pid") }).ExpectNone(t, "with another waker_pid")
	short.ExpectShare(t, "short stalls behind the frequent holder", short.Where("waker", "frequent").Matching(wokenFrom+`hold_briefly;`), 0.9)
}

func TestTimerDoesNotBlameTheTaskThatItInterrupted(t *testing.T) {
	waits, _ := recordWakers(t, "timer", "60", "nap")
	waits.ExpectLabels(t, 0.95, "waker=[interrupt]", "waker_pid=")
	waits.ExpectMostly(t, `;__schedule;\[woken by\];`+interruptEntry+`;.*hrtimer`, 0.95)
	waits.Where("waker", "busy").ExpectNone(t, "woken by the busy thread")
	waits.Matching(`stay_busy`).ExpectNone(t, "with the busy thread's stack")
	waits.ExpectLabels(t, 0.95, "subsystem=kernel/time")
}
