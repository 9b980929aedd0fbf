package record

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	h "github.com/kprof/kprof/test/harness"
)

func TestThreadsAndUsersAsTargets(t *testing.T) {
	t.Parallel()
	user := strconv.Itoa(3_000_000_000 + os.Getpid())
	byThread := h.Record(t) // this also skips the test without root
	target := h.Command(t, h.Workload(t, "targets.c", "-pthread"), user)
	input := inputOf(t, target)
	awaitOutput(t, target.Begin(), "ready")
	tids := strings.Fields(target.Out.String())
	changer, sleeper := tids[0], tids[2]

	const event = "syscalls:sys_enter_getppid"
	byThread.Args = append(byThread.Args, "-t", changer, "--", "sh", "-c", "echo 1; exec sleep 600")
	awaitOutput(t, byThread.Begin(), "1")
	end := watch(t,
		[]string{"-u", user, "--off-cpu", "-e", "cpu-clock," + event},
		[]string{"-p", target.PID(), "-t", changer + "," + sleeper, "--off-cpu", "-e", "cpu-clock," + event})
	_, err := fmt.Fprintln(input)
	h.Must(t, err)
	awaitOutput(t, target, "done")

	// That recording ends by itself with its thread, although the process lives on.
	alone := byThread.Profile()
	alone.ExpectLabels(t, 1, "tid="+changer)
	alone.ExpectMostly(t, `as_root|as_user`, 0.9)

	profiles := end()
	for i, calls := range []float64{20, 40} {
		all := profiles[i]
		all.Filter(func(row h.Stack) bool { return row.Tag("tid") != changer && row.Tag("tid") != sleeper }).ExpectNone(t, "other threads")
		h.ExpectNear(t, "calls", all.By("sys_enter_getppid").Total(), calls, 0.01)
		if waits := all.By("off_cpu"); waits.Where("tid", sleeper).Total() == 0 || waits.Matching(`as_user`).Total() == 0 {
			t.Errorf("a thread's waits are missing:%v", waits)
		}
	}
	profiles[0].Matching(`as_root`).ExpectNone(t, "what ran before the user changed")
	profiles[0].ExpectMostly(t, `as_user`, 0.9)
}

func TestIdleParentPointsToItsChildren(t *testing.T) {
	t.Parallel()
	plain, with := h.Record(t, "-d", "0.5"), h.Record(t, "-d", "0.5", "--with-children")
	parent := h.Command(t, "sh", "-c", `sh -c '"$0" deep 600 & echo $!; echo ready; wait' "$0" & wait`, h.Workload(t, "cpu.c"))
	awaitOutput(t, parent.Begin(), "ready")
	grandchild := strings.Fields(parent.Out.String())[0]
	for _, run := range []*h.Process{plain, with} {
		run.Args = append(run.Args, "-p", parent.PID())
		run.Begin()
	}
	plain.Profile().ExpectNone(t, "samples of the parent")
	h.ExpectText(t, plain.Err.String(), `\(cpu `+grandchild+`\).*; add --with-children`)
	with.Profile().ExpectLabels(t, 1, "pid="+grandchild)
	if strings.Contains(with.Err.String(), "--with-children") {
		t.Errorf("the advice is given although it was followed: %s", &with.Err)
	}
}
