package record

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"github.com/kprof/kprof/internal/base/testenv"
	h "github.com/kprof/kprof/test/harness"
)

const countedEvents = "syscalls:sys_enter_dup,allocs,pages,minor-faults"

// recordEvents leaves -F as it is by default, since that also sets how many events are sampled.
func recordEvents(t *testing.T, args ...string) *h.Process {
	testenv.NeedRoot(t)
	return h.Command(t, h.Kprof(t), append([]string{"--no-lines"}, args...)...)
}

func TestKnownCountsAreEstimated(t *testing.T) {
	t.Parallel()
	const count = 200000
	all := recordEvents(t, "-e", countedEvents, "--", h.Workload(t, "known.c"), "200000").Profile()
	all.ExpectKnownCounts(t, count, os.Getpagesize(), 0.1)
	if all.Total() > count {
		t.Errorf("%.0f samples were taken", all.Total())
	}
	all.Having("alloc_objects").Matching(`;open_files;.*;(__alloc_file|alloc_empty_file)$`).ExpectLabels(t, 1, "syscall=eventfd2", "module=vmlinux", "subsystem=fs")
}

func TestCountOfOneTakesEveryEvent(t *testing.T) {
	t.Parallel()
	all := recordEvents(t, "-c", "1", "-e", countedEvents, "--", h.Workload(t, "known.c"), "8000").Profile()
	all.ExpectKnownCounts(t, 8000, os.Getpagesize(), 0)
	if calls := all.Having("sys_enter_dup"); calls.Total() != calls.By("samples").Total() {
		t.Errorf("%.0f samples stand for %.0f calls", calls.By("samples").Total(), calls.Total())
	}
}

// A kernel may forbid fentry and lack kprobes. The guests trace functions in both ways.
func TestFunctionCallsAreCountedOrRefusedBeforeRecording(t *testing.T) {
	t.Parallel()
	run := recordEvents(t, "-e", "func:vfs_read", "--", h.Workload(t, "known.c"), "20000")
	program, err := ebpf.NewProgram(&ebpf.ProgramSpec{
		Type: ebpf.Tracing, AttachType: ebpf.AttachTraceFEntry, AttachTo: "vfs_read", License: "GPL",
		Instructions: asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Return()},
	})
	program.Close()
	if _, noKprobes := os.Stat("/sys/bus/event_source/devices/kprobe"); !errors.Is(err, os.ErrPermission) || noKprobes == nil {
		run.Profile().ExpectKnownCalls(t, 20000, 0.1)
		return
	}
	if _, missing := os.Stat(run.Dir + "/cpu.pb.gz"); run.Status() != 1 || missing == nil {
		t.Errorf("status %d: %s", run.Status(), &run.Err)
	}
	h.ExpectText(t, run.Err.String(), `cannot trace vfs_read with fentry \(.*forbids it\) or a kprobe \(.*CONFIG_KPROBE_EVENTS\); use a tracepoint`)
}

func TestEventsHaveRowsOfTheirOwnAfterTheReleasedTypes(t *testing.T) {
	t.Parallel()
	all := recordEvents(t, "-F", "999", "--off-cpu", "-e", "sched:sched_process_exec,cpu-clock:k", "-e", "cpu-clock:u,context-switches,syscalls:sys_exit_dup",
		"--", "sh", "-c", `sleep 0.01; "$0" 100000; perl -e '$i++ while $i < 2e6'`, h.Workload(t, "known.c")).Profile()
	var types []string
	for _, sampleType := range all.Profile.SampleType {
		types = append(types, sampleType.Type)
	}
	if got := strings.Join(types, " "); got != "samples cpu-clock:k off_cpu waits sched_process_exec cpu-clock:u context-switches sys_exit_dup" ||
		all.Profile.DefaultSampleType != "sched_process_exec" {
		t.Fatalf("the sample types are %s, and the default %s", got, all.Profile.DefaultSampleType)
	}
	rows := len(all.Having("off_cpu").Rows)
	for _, sampleType := range append([]string{types[1]}, types[4:]...) {
		rows += len(all.Having(sampleType).Rows)
	}
	if rows != len(all.Rows) {
		t.Errorf("the events have %d rows between them, and the profile %d", rows, len(all.Rows))
	}
	all.Having("cpu-clock:k").InUserMode().ExpectNone(t, "user code under :k")
	all.Having("cpu-clock:u").ExpectLabels(t, 1, "module=user")
	h.ExpectNear(t, "returns from dup", all.By("sys_exit_dup").Where("comm", "known").Total(), 400000, 0.02)
	if all.By("context-switches").Where("comm", "sleep").Total() == 0 || all.By("sched_process_exec").Where("comm", "sleep").Total() != 1 {
		t.Errorf("sleep has no switch or no exec: %v", all.Where("comm", "sleep"))
	}
}

// Taking a sample faults on unmapped stack pages, and a filling ring wakes kprof with an interrupt.
func TestOwnActivityIsNotTraced(t *testing.T) {
	t.Parallel()
	// The whole machine is recorded, where other tests run the same workload.
	name := fmt.Sprint("own", os.Getpid())
	program := filepath.Join(t.TempDir(), name)
	h.Must(t, os.Symlink(h.Workload(t, "known.c"), program))
	run := recordEvents(t, "-a", "-c", "1", "-F", "999", "--copy-stacks", "-e", "cpu-clock,exceptions:page_fault_kernel,syscalls:sys_enter_read",
		"--", program, "10000")
	all := run.Profile()
	all.Having("sys_enter_read").Where("pid", run.PID()).ExpectNone(t, "kprof's own calls")
	all.Having("page_fault_kernel").Where("comm", name).Matching(`bpf_|nofault`).ExpectNone(t, "faults of kprof's programs")
	h.ExpectNear(t, "reads", all.By("sys_enter_read").Where("comm", name).Matching(`;reads;`).Total(), 20000, 0.01)
}

func TestEventThatNeverFiredSaysSo(t *testing.T) {
	t.Parallel()
	h.ExpectText(t, recordEvents(t, "-e", "syscalls:sys_enter_dup", "--", "true").Succeed().Err.String(), `the command had no syscalls:sys_enter_dup event`)
}

func TestEventsAreListedWithTheirModules(t *testing.T) {
	t.Parallel()
	testenv.NeedRoot(t)
	list := h.Command(t, h.Kprof(t), "list", "locks", "ext4_sync_f*", "kmalloc", "sys_enter_dup").Succeed().Out.String()
	for _, line := range []string{`locks +time spent`, `ext4:ext4_sync_fs +\[ext4\]$`, `kmem:kmalloc +\[vmlinux\]$`, `syscalls:sys_enter_dup `} {
		h.ExpectText(t, list, `(?m)^`+line)
	}
	unknown := h.Command(t, h.Kprof(t), "events", "kmaloc")
	if unknown.Status() != 1 {
		t.Errorf("status %d", unknown.Status())
	}
	h.ExpectText(t, unknown.Err.String(), `near matches: kmalloc`)
}
