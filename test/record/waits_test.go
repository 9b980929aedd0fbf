package record

import (
	"strconv"
	"strings"
	"testing"

	h "github.com/kprof/kprof/test/harness"
)

func TestSleeps(t *testing.T) {
	t.Parallel()
	run := h.Record(t, "--off-cpu", "--", h.Workload(t, "waits.c"), "sleeps")
	timer := h.StartTimer(t, 999)
	all := run.Profile()
	waits, own := all.By("off_cpu"), run.Numbers()
	h.ExpectNear(t, "long sleeps", waits.Where("state", "sleeping").Matching(fromMain+`long_sleeps;.*;__schedule$`).Seconds(), own[0], 0.1)
	h.ExpectNear(t, "short sleeps", waits.Matching(fromMain+`short_sleeps;`).Seconds(), own[1], 0.1)
	if len(waits.Rows) == 0 {
		t.Fatal("there are no waits")
	}
	running := timer.Ticks().Of(waits.Rows[0].Tag("pid")).Seconds()
	h.ExpectNear(t, "wall time", waits.Seconds()+all.By("cpu").Seconds(), own[2]+running, 0.05)

	all.Filter(func(row h.Stack) bool {
		return (row.Tag("state") == "") != (row.Value[2] == 0) || row.Value[2] != 0 && row.Value[0]+row.Value[1] != 0
	}).ExpectNone(t, "rows that mix CPU and waiting")
	sleeps := waits.Matching(`long_sleeps`).Where("state", "sleeping")
	sleeps.ExpectShare(t, "charged past the scheduler", sleeps.Where("subsystem", "kernel/time"), 0.99)
}

func TestMutex(t *testing.T) {
	t.Parallel()
	waits := h.Record(t, "--off-cpu", "--", h.Workload(t, "waits.c"), "mutex").Profile().By("off_cpu")
	inKernel := waits.Where("state", "sleeping").Matching(`futex`).Filter(func(row h.Stack) bool { return !strings.Contains(row.User, "join") })
	inKernel.ExpectMostly(t, `^(_start|clone3?);.*;fight;take_lock;`, 0.99)
	if inKernel.Seconds() < 0.05 {
		t.Errorf("the threads waited only %.3f s for the lock", inKernel.Seconds())
	}
}

func TestSampledWaitsAddUp(t *testing.T) {
	run := h.Record(t, "--off-cpu", "--", h.Workload(t, "waits.c"), "pipe")
	all := run.Profile()
	first := all.Filter(func(row h.Stack) bool { return row.Tag("pid") == row.Tag("tid") })
	own := run.Numbers()
	slowWaits, wall := own[0], own[2]
	// The running time is the task clock's: a timer misses some of a thread that idles its CPU every few microseconds.
	running := wall - own[1]
	t.Logf("the thread ran for %.3f s, of which its CPU clock has %.3f s", running, own[3])
	h.ExpectNear(t, "wall time", first.By("off_cpu").Seconds()+running, wall, 0.1)
	// Before Linux 6.16 a long wait that was not sampled has its kernel stack and its user leaf only.
	slow := first.By("off_cpu").Matching(`(slow_exchange|^\[truncated\]);.*sys_p?poll`).Where("state", "sleeping")
	h.ExpectNear(t, "the long waits among them", slow.Seconds(), slowWaits, 0.15)
}

func TestHungProcess(t *testing.T) {
	t.Parallel()
	hung := h.Command(t, h.Workload(t, "waits.c"), "hang").Begin()
	h.Eventually(t, "the wait", func() bool { return hung.Out.String() != "" })
	waits := h.Record(t, "--off-cpu", "-d", "500ms").Profile().By("off_cpu")
	h.ExpectNear(t, "the wait", waits.Where("pid", hung.PID()).Matching(fromMain+`hang;`).Seconds(), float64(waits.Profile.DurationNanos)/1e9, 0.1)
	waits.Where("state", "sleeping").Matching(`worker_thread;schedule|smpboot_thread_fn;schedule`).ExpectNone(t, "idle kernel threads")
}

func TestPreemptedThreadsAreRunnable(t *testing.T) {
	t.Parallel()
	all := h.Record(t, "--off-cpu", "--", "taskset", "-c", strconv.Itoa(h.CPUs(t)[0]), h.Workload(t, "cpu.c"), "threads", "0.3").Profile()
	waits := all.By("off_cpu").Matching(`leaf`)
	waits.ExpectShare(t, "runnable", waits.Where("state", "runnable"), 0.95)
	if waits.Seconds() < 0.4 {
		t.Errorf("two threads on one CPU waited only %.2f s", waits.Seconds())
	}
}

func TestFsyncWaitsUnderTheFileSystem(t *testing.T) {
	run := h.Record(t, "--off-cpu", "--", "sqlite3", "test.db", "create table t(x);"+strings.Repeat("insert into t values (1);", 200))
	if !isOnExt4(run.Dir) {
		t.Skip("the temporary folder is not on ext4")
	}
	waits := run.Profile().By("off_cpu").Where("state", "uninterruptible").Matching(`sys_f(data)?sync`)
	waits.ExpectMostly(t, `;sqlite3_step;.*sync`, 0.95)
	waits.ExpectShare(t, "charged to the file system", waits.Filter(func(row h.Stack) bool { return row.Tag("module") == "ext4" || row.Tag("module") == "jbd2" }), 0.9)
}
