package record

import (
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	h "github.com/kprof/kprof/test/harness"
)

var lossWarning = regexp.MustCompile(`warning: (\d+) samples were lost because `)

func TestStoppedAndResumed(t *testing.T) {
	target := h.Command(t, h.Workload(t, "cpu.c"), "deep", "600", "900").Begin().PID()
	run := h.Record(t, "-p", target, "--", "sh", "-c", "echo 1; exec sleep 600")
	timer := h.StartTimer(t, 999)
	run.Begin()
	h.Eventually(t, "sampling", func() bool { return run.Out.String() != "" })
	before := cpuSeconds(t, target)
	runFor := func(seconds float64) {
		end := cpuSeconds(t, target) + seconds
		h.Eventually(t, "the target to use CPU", func() bool { return cpuSeconds(t, target) >= end })
	}
	// Once the kernel unwinds this stack, each sample has 7 KB of addresses, which it cannot shorten as it does a copy.
	// Two seconds of them are more than the ring holds at this rate, with any number of CPUs.
	runFor(0.6)
	h.Must(t, run.Process.Signal(syscall.SIGSTOP))
	runFor(2)
	h.Must(t, run.Process.Signal(syscall.SIGCONT))
	runFor(0.3)
	used := cpuSeconds(t, target) - before
	h.Must(t, run.Process.Signal(syscall.SIGTERM))
	all := run.Profile()

	// Time that the hypervisor steals adds to the ticks but not to the CPU clock.
	// A late timer does the opposite, and kprof counts those samples as lost.
	due := max(timer.Ticks().Of(target).Between(all.Span()).Seconds(), used)
	lost := all.LostSamples(t)
	h.ExpectNear(t, "samples kept and lost", all.Total()+lost, 999*due, 0.1)
	h.ExpectText(t, run.Err.String(), `warning: \d{3,} samples were lost because kprof fell behind`)
	warned := 0
	for _, match := range lossWarning.FindAllStringSubmatch(run.Err.String(), -1) {
		count, _ := strconv.Atoi(match[1])
		warned += count
	}
	if float64(warned) != lost {
		t.Errorf("%.0f samples were lost, but the warnings tell of %d:\n%s", lost, warned, &run.Err)
	}
	all.Matching(`leaf$`).ExpectMostly(t, fromMain+`(descend;){900}leaf$|^\[truncated\];(descend;)*leaf$`, 1)
}

func cpuSeconds(t *testing.T, pid string) float64 {
	counts, err := os.ReadFile("/proc/" + pid + "/schedstat")
	h.Must(t, err)
	nanoseconds, err := strconv.ParseFloat(strings.Fields(string(counts))[0], 64)
	h.Must(t, err)
	return nanoseconds / 1e9
}
