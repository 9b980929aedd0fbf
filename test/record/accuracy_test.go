// Package record tests kprof as a user runs it, on this machine's kernel and on processes that the tests start.
package record

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/kprof/kprof/internal/cgroup"
	"github.com/kprof/kprof/internal/testenv"
	h "github.com/kprof/kprof/test/harness"
)

func TestMain(m *testing.M) { h.Main(m) }

const fromMain = `^_start;(.*;)?main;`

func TestKnownSplit(t *testing.T) {
	run := h.Record(t, "--", h.Workload(t, "cpu.c"), "split", "3")
	all := run.Profile()
	both := all.Matching(fromMain + `split;(seventy|thirty)`)
	all.ExpectShare(t, "in the two functions", both, 0.97)
	standardError := math.Sqrt(0.7 * 0.3 / both.Total())
	h.ExpectNear(t, "the larger share", both.Matching(`seventy`).Total()/both.Total(), 0.7, 4*standardError/0.7)
	h.ExpectNear(t, "CPU seconds", all.By("cpu").Seconds(), run.Numbers()[0], 0.05)
}

func TestShortProcesses(t *testing.T) {
	run := h.Record(t, "--", h.Workload(t, "lives.c"), "spawn", "300", h.Workload(t, "cpu.c"), "deep", "0.01", "5")
	short := run.Profile().Where("comm", "cpu")
	var used float64
	for _, seconds := range run.Numbers() {
		used += seconds
	}
	h.ExpectNear(t, "samples", short.Total(), used*999, 0.1)
	inUser := short.InUserMode()
	inUser.ExpectShare(t, "whole", inUser.Whole(), 0.99)
	inUser.ExpectMostly(t, fromMain+`(descend;){5}leaf`, 0.95)
}

func busy(t *testing.T, name string) *h.Process {
	return h.Command(t, h.Copy(t, h.Workload(t, "cpu.c"), filepath.Join(t.TempDir(), name)), "deep", "600")
}

func TestPIDFilter(t *testing.T) {
	busy(t, "bystander").Begin()
	other := busy(t, "wanted").Begin()
	parent := h.Command(t, h.Workload(t, "lives.c"), "fork")
	release, err := parent.StdinPipe()
	h.Must(t, err)
	parent.Begin()

	// The command only paces the recording: by then the parent has started its child.
	run := h.Record(t, "-p", parent.PID()+","+other.PID(), "--", "sh", "-c", "echo 1; read done")
	finish, err := run.StdinPipe()
	h.Must(t, err)
	run.Begin()
	h.Eventually(t, "sampling", func() bool { return run.Out.String() != "" })
	release.Close()
	parent.Succeed()
	fmt.Fprintln(finish)

	all := run.Profile()
	all.Where("pid", other.PID()).ExpectMostly(t, fromMain+`descend;leaf`, 0.95)
	all.Where("comm", "lives").ExpectMostly(t, fromMain+`in_forked_child`, 0.9)
	all.Filter(func(row h.Stack) bool { return row.Tag("comm") != "wanted" && row.Tag("comm") != "lives" }).ExpectNone(t, "bystanders")
}

func TestRecordingEndsWithItsTarget(t *testing.T) {
	target := h.Command(t, h.Workload(t, "cpu.c"), "deep", "2")
	run := h.Record(t)
	run.Args = append(run.Args, "-p", target.Begin().PID())
	run.Profile().ExpectMostly(t, `leaf`, 0.95)
}

func TestCgroupFilterAndLabels(t *testing.T) {
	testenv.NeedRoot(t)
	if cgroup.Mount() == "" {
		testenv.Missing(t, "cgroup v2")
	}
	top := fmt.Sprintf("/kprof-test-%d.slice", os.Getpid())
	for _, path := range []string{top, top + "/web.service"} {
		h.Must(t, os.Mkdir(cgroup.Mount()+path, 0o755))
		t.Cleanup(func() { h.Must(t, os.Remove(cgroup.Mount()+path)) })
	}
	group, err := os.Open(cgroup.Mount() + top + "/web.service")
	h.Must(t, err)
	defer group.Close()
	sleeper := h.Command(t, h.Workload(t, "waits.c"), "hang")
	for _, member := range []*h.Process{busy(t, "wanted"), sleeper} {
		member.SysProcAttr.UseCgroupFD, member.SysProcAttr.CgroupFD = true, int(group.Fd())
		member.Begin()
	}
	busy(t, "bystander").Begin()

	all := h.Record(t, "--cgroup", top, "--off-cpu", "-d", "1").Profile()
	all.ExpectShare(t, "labelled", all.Where("comm", "wanted").Where("cgroup", top+"/web.service").Where("systemd_unit", "web.service"), 0.99)
	all.By("off_cpu").Where("comm", "waits").ExpectMostly(t, `;main;hang;`, 0.9)
	all.Filter(func(row h.Stack) bool { return row.Tag("comm") != "wanted" && row.Tag("comm") != "waits" }).ExpectNone(t, "bystanders")
}

func TestCPUFilter(t *testing.T) {
	if runtime.NumCPU() < 2 {
		testenv.Missing(t, "two CPUs")
	}
	pinned := func(cpu string) string {
		return h.Command(t, "taskset", "-c", cpu, h.Workload(t, "cpu.c"), "deep", "600").Begin().PID()
	}
	wanted, bystander := pinned("0"), pinned("1")
	all := h.Record(t, "-C", "0", "-d", "1").Profile()
	all.Where("pid", wanted).ExpectMostly(t, `leaf`, 0.95)
	all.Where("pid", bystander).ExpectNone(t, "the other CPU's process")
}

func TestIdleTask(t *testing.T) {
	isIdle := func(row h.Stack) bool { return strings.HasPrefix(row.Tag("comm"), "swapper") }
	h.Record(t, "-d", "300ms").Profile().Filter(isIdle).ExpectNone(t, "idle samples")
	// A busy machine has no idle samples, but then others fill the time. Some CPUs stop their timers when idle.
	all := h.Record(t, "--idle", "-C", "0", "-d", "1").Profile()
	if all.By("cpu").Seconds() < 0.5 {
		t.Errorf("a second of one CPU has only %.2f s of samples", all.By("cpu").Seconds())
	}
}

func TestBuiltInModule(t *testing.T) {
	dir := t.TempDir()
	var system syscall.Statfs_t
	symbols, _ := os.ReadFile("/proc/kallsyms")
	if syscall.Statfs(dir, &system) != nil || system.Type != 0xef53 || !strings.Contains(string(symbols), " ext4_create\n") {
		t.Skip("the temporary folder is not on a built-in ext4; the guest tests cover this")
	}
	all := h.Record(t, "--no-lines", "--", h.Workload(t, "kernel.c"), "files", "2", dir).Profile()

	var named, placed float64
	for _, location := range all.Profile.Location {
		name := location.Line[0].Function.Name
		inExt4 := location.Mapping != nil && location.Mapping.File == "[ext4]"
		if strings.HasPrefix(name, "vfs_") && inExt4 {
			t.Errorf("%s is in ext4", name)
		}
		if strings.HasPrefix(name, "ext4_") || name == "add_dirent_to_buf" || name == "find_inode_bit" {
			if named++; inExt4 {
				placed++
			}
		}
	}
	h.ExpectNear(t, "ext4's frames in [ext4]", placed, named, 0.02)
	inExt4 := all.Matching(`;ext4_\w+$`)
	inExt4.ExpectShare(t, "labelled", inExt4.Where("module", "ext4").Where("module_kind", "builtin").Where("subsystem", "fs/ext4"), 0.98)
	inExt4.ExpectMostly(t, fromMain+`churn_files;`, 0.99)
	inKernel := all.Filter(func(row h.Stack) bool { return row.Tag("module") != "user" })
	inKernel.ExpectShare(t, "with a subsystem", inKernel.Filter(func(row h.Stack) bool { return row.Tag("subsystem") != "" }), 0.97)
}

func TestPageFaults(t *testing.T) {
	testenv.NeedRoot(t)
	faults := h.Command(t, h.Kprof(t), "-e", "page-faults", "--", h.Workload(t, "kernel.c"), "faults", "50000").Profile()
	h.ExpectNear(t, "faults", faults.By("page-faults").Matching(fromMain+`touch_pages$`).Total(), 50000, 0.05)
	if unit := faults.Profile.SampleType[1].Unit; unit != "count" {
		t.Errorf("faults are in %s", unit)
	}
}

func TestOpensInPprofWithNoBinaries(t *testing.T) {
	program := h.Copy(t, h.Workload(t, "cpu.c"), t.TempDir()+"/gone")
	run := h.Record(t, "--", program, "split", "0.3")
	if first := run.Profile().Profile.Mapping[0]; first.File != program || first.BuildID == "" {
		t.Errorf("the first mapping is %+v", first)
	}
	h.Must(t, os.Remove(program))
	h.ExpectText(t, testenv.Run(t, "go", "tool", "pprof", "-top", "-tagfocus=module=user", run.Dir+"/cpu.pb.gz"), `(?s)File: gone.*Type: cpu.*seventy.*thirty`)
}
