package record

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kprof/kprof/internal/schema"
	h "github.com/kprof/kprof/test/harness"
)

func TestContextAndSyscallLabels(t *testing.T) {
	t.Parallel()
	script := `$0 deep 0.1; dd if=/dev/zero of=/dev/null bs=1M count=6000 2>/dev/null; $1 faults 60000; $1 network 0.8`
	all := h.Record(t, "-F", "2999", "--", "sh", "-ec", script, h.Workload(t, "cpu.c"), h.Workload(t, "kernel.c")).Profile()
	own := all.Uninterrupted()
	own.Matching(`;descend;leaf$`).ExpectLabels(t, 1, "context=user", "syscall=", "softirq=", "workqueue=")
	own.Where("comm", "dd").Matching(`;vfs_read;`).ExpectLabels(t, 1, "context=task", "syscall=read", "softirq=")
	own.Matching(`;touch_pages;.*;handle_mm_fault;`).Filter(func(row h.Stack) bool {
		return strings.HasSuffix(row.User, ";touch_pages")
	}).ExpectLabels(t, 1, "context=task", "syscall=")

	// An interrupt may land on a softirq, so a few of these samples are rightly a hardirq's.
	received := all.Matching(`;net_rx_action;`)
	received.ExpectLabels(t, 0.95, "context=softirq", "softirq=NET_RX", "syscall=")
	received.ExpectMostly(t, fromMain+`send_datagrams;`, 0.9)
	all.Where("context", "").ExpectNone(t, "with no context")
}

func TestKworkersAreLabeledAndCounted(t *testing.T) {
	command := writing(t, mountCompressed(t), `much much durable 200 $0`)
	reference := watch(t, machine)
	run := h.Record(t, append([]string{"--no-lines", "--"}, command...)...)
	targeted := run.Profile()
	all := reference()[0].By("samples")

	all.Matching(compression).Uninterrupted().ExpectLabels(t, 0.99, "context=kthread", "workqueue=btrfs-delalloc", "syscall=", "cause=")
	all.Where("comm", "much").Matching(`;btrfs_sync_file;`).Uninterrupted().ExpectLabels(t, 1, "context=task", "syscall=fdatasync", "workqueue=")

	targeted.Matching(compression).ExpectNone(t, "kworkers in a recording of a command")
	leftOut, err := time.ParseDuration(targeted.Comment(schema.KeyWorkerTime))
	h.Must(t, err)
	h.ExpectNear(t, "kworker time", leftOut.Seconds(), all.By("cpu").Matching(`;worker_thread;`).Seconds(), 0.2)
	h.ExpectText(t, run.Err.String(), `--causes`)
	if caused := targeted.Comment(schema.KeyCausedTime); caused != "" {
		t.Errorf("a recording without causes says that %s have one", caused)
	}
}

func waitLength(t *testing.T, row h.Stack) time.Duration {
	length, err := strconv.ParseInt(row.Tag(schema.LabelWaitLength), 10, 64)
	h.Must(t, err)
	return time.Duration(length)
}

func TestWaitsHaveCountsAndLengths(t *testing.T) {
	t.Parallel()
	run := h.Record(t, "--off-cpu", "--", h.Workload(t, "waits.c"), "sleeps")
	all := run.Profile()
	if types := all.Profile.SampleType; len(types) != 4 || types[2].Type != "off_cpu" || types[3].Type != "waits" || types[3].Unit != "count" {
		t.Fatalf("the sample types are %v", types)
	}
	for i, known := range []struct {
		function string
		count    float64
		length   time.Duration
	}{{"long_sleeps", 3, 500 * time.Millisecond}, {"short_sleeps", 500, time.Millisecond}} {
		sleeps := all.By("waits").Where("state", "sleeping").Matching(fromMain + known.function + `;`)
		h.ExpectNear(t, known.function, sleeps.Total(), known.count, 0.05)
		// A sleep can last longer than it asked for, so the workload's own clock gives the sum.
		var least, most, tooShort float64
		for _, row := range sleeps.Rows {
			low, high := schema.WaitBucket(int64(waitLength(t, row)))
			count := float64(row.Value[3])
			least, most = least+count*float64(low)/1e9, most+count*float64(high)/1e9
			if time.Duration(high) < known.length*9/10 {
				tooShort += count
			}
		}
		slept := run.Numbers()[i] - all.By("off_cpu").Where("state", "runnable").Matching(fromMain+known.function+`;`).Seconds()
		if slept < 0.95*least || slept > 1.05*most || tooShort > known.count/20 {
			t.Errorf("%s took %.3f s, but their lengths add up to %.3f to %.3f s, and %.0f are too short", known.function, slept, least, most, tooShort)
		}
	}
	all.OnCPU().Filter(func(row h.Stack) bool {
		return row.Value[3] != 0 || row.Tag(schema.LabelWaitLength) != ""
	}).ExpectNone(t, "samples that count as waits")
}
