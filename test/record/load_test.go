package record

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	h "github.com/kprof/kprof/test/harness"
)

func TestNamesSurviveANeighbourThatFlipsProtections(t *testing.T) {
	for _, pages := range []string{"1", "500"} {
		t.Run(pages+" pages", func(t *testing.T) {
			run := h.Record(t, "--", h.Workload(t, "lives.c"), "spawn", "150", h.Workload(t, "cpu.c"), "deep", "0.005")
			h.Command(t, h.Workload(t, "mapper.c"), "flip", pages).Begin()
			short := run.Profile().Where("comm", "cpu").InUserMode()
			short.ExpectShare(t, "complete", short.Complete(), 0.97)
		})
	}
}

func TestManyExecutableMappings(t *testing.T) {
	// kprof's own count of bytes read shows how often it went through /proc/PID/maps.
	run := h.Record(t, "--no-lines", "--", "sh", "-c", `grep rchar /proc/$PPID/io; $0 hoard 30000; sleep 0.3; grep rchar /proc/$PPID/io`, h.Workload(t, "mapper.c"))
	run.Profile().Where("comm", "mapper").InUserMode().ExpectMostly(t, fromMain+`hoard`, 0.97)
	var before, after int
	_, err := fmt.Sscanf(run.Out.String(), "rchar: %d\nrchar: %d", &before, &after)
	h.Must(t, err)
	const oneReading = 60000 * 50
	if after-before > 3*oneReading {
		t.Errorf("kprof read %d bytes, and the list of mappings has %d", after-before, oneReading)
	}
}

func TestRunningOutOfFilesPasses(t *testing.T) {
	early := busy(t, "early").Begin()
	h.Must(t, early.Process.Signal(syscall.SIGSTOP))
	late := busy(t, "late")
	run := h.Record(t, "-a", "--", "sh", "-c", "echo 1; exec sleep 600").Begin()
	h.Eventually(t, "sampling", func() bool { return run.Out.String() != "" })

	var usual unix.Rlimit
	h.Must(t, unix.Prlimit(run.Process.Pid, unix.RLIMIT_NOFILE, nil, &usual))
	h.Must(t, unix.Prlimit(run.Process.Pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Max: usual.Max}, nil))
	h.Must(t, early.Process.Signal(syscall.SIGCONT))
	late.Begin()
	h.Eventually(t, "both failures", func() bool {
		return strings.Contains(run.Err.String(), "process "+early.PID()) && strings.Contains(run.Err.String(), "/late: too many open files")
	})
	h.Must(t, unix.Prlimit(run.Process.Pid, unix.RLIMIT_NOFILE, &usual, nil))
	h.Command(t, "sleep", "1").Succeed()

	all := stop(t, run, syscall.SIGTERM)
	for _, process := range []*h.Process{early, late} {
		all.Where("pid", process.PID()).ExpectMostly(t, fromMain+`descend;leaf`, 0.2)
	}
}
