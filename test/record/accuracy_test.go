// Package record tests kprof as a user runs it, on this machine's kernel and on processes that the tests start.
package record

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/internal/process/cgroup"
	h "github.com/kprof/kprof/test/harness"
)

func TestMain(m *testing.M) { h.Main(m) }

const fromMain = `^_start;(.*;)?main;`

func TestKnownSplit(t *testing.T) {
	t.Parallel()
	run := h.Record(t, "--", h.Workload(t, "lives.c"), "list", "1", h.Workload(t, "cpu.c"), "split", "3")
	timer := h.StartTimer(t, 999)
	all := run.Profile()
	both := all.Matching(fromMain + `split;(seventy|thirty)`)
	all.ExpectShare(t, "in the two functions", both, 0.97)
	standardError := math.Sqrt(0.7 * 0.3 / both.Total())
	h.ExpectNear(t, "the larger share", both.Matching(`seventy`).Total()/both.Total(), 0.7, 4*standardError/0.7)
	h.ExpectNear(t, "CPU seconds", all.By("cpu").Seconds(), timer.Ticks().Of(listedPIDs(t, run)...).Seconds(), 0.05)
	// A steal can only add to the ticks, so the kernel's count of CPU time is a floor for them.
	if counted, used := (all.Total()+all.LostSamples(t))/999, run.Numbers()[0]; counted < 0.95*used {
		t.Errorf("the samples kept and lost stand for %.2f s of the %.2f s that were used", counted, used)
	}
}

// listedPIDs returns the processes that the job "list" of lives.c started.
func listedPIDs(t *testing.T, run *h.Process) []string {
	list, err := os.ReadFile(filepath.Join(run.Dir, "pids"))
	h.Must(t, err)
	return strings.Fields(string(list))
}

func TestShortProcesses(t *testing.T) {
	run := h.Record(t, "--", h.Workload(t, "lives.c"), "list", "300", h.Workload(t, "cpu.c"), "deep", "0.01", "5")
	timer := h.StartTimer(t, 999)
	short := run.Profile().Where("comm", "cpu")
	h.ExpectNear(t, "samples", short.Total(), 999*timer.Ticks().Of(listedPIDs(t, run)...).Seconds(), 0.1)
	inUser := short.InUserMode()
	inUser.ExpectShare(t, "complete", inUser.Complete(), 0.99)
	// The dynamic loader's share depends on the machine, since a hypervisor traps its CPUID instructions.
	loaded := inUser.Filter(func(row h.Stack) bool {
		leaf := row.Location[0].Mapping
		return leaf == nil || !strings.Contains(leaf.File, "/ld-linux")
	})
	inUser.ExpectShare(t, "outside the loader", loaded, 0.8)
	loaded.ExpectMostly(t, fromMain+`(descend;){5}leaf`, 0.95)
}

func busy(t *testing.T, name string) *h.Process {
	return h.Command(t, h.Copy(t, h.Workload(t, "cpu.c"), filepath.Join(t.TempDir(), name)), "deep", "600")
}

func TestPIDFilter(t *testing.T) {
	t.Parallel()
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
	t.Parallel()
	target := h.Command(t, h.Workload(t, "cpu.c"), "deep", "2")
	run := h.Record(t)
	run.Args = append(run.Args, "-p", target.Begin().PID())
	run.Profile().ExpectMostly(t, `leaf`, 0.95)
}

func TestCgroupFilterAndLabels(t *testing.T) {
	t.Parallel()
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
	cpus := h.CPUs(t)
	if len(cpus) < 2 {
		testenv.Missing(t, "two CPUs")
	}
	pinned := func(cpu int) string {
		pid := h.Command(t, "taskset", "-c", strconv.Itoa(cpu), h.Workload(t, "cpu.c"), "deep", "600").Begin().PID()
		h.Eventually(t, "taskset to run its command", func() bool {
			name, _ := os.ReadFile("/proc/" + pid + "/comm")
			return string(name) == "cpu\n"
		})
		return pid
	}
	wanted, bystander := pinned(cpus[0]), pinned(cpus[1])
	all := h.Record(t, "-C", strconv.Itoa(cpus[0]), "-d", "1").Profile()
	all.Where("pid", wanted).ExpectMostly(t, `leaf`, 0.95)
	all.Where("pid", bystander).ExpectNone(t, "the other CPU's process")
}

// interruptEntry matches the functions, of x86-64 and arm64, in which an interrupt, softirq or NMI begins.
const interruptEntry = `(__do_softirq|handle_softirqs|(asm_)?(sysvec_\w+|(common|spurious)_interrupt|exc_nmi)|fred_extint|` + //nolint:misspell // the kernel spells it so
	`gic_handle_irq|el[01]\w*_(irq|fiq|interrupt)(_naked)?)`

func isIdleTask(row h.Stack) bool { return strings.HasPrefix(row.Tag("comm"), "swapper") }

// TestSoftirqsOfAnIdleCPU checks that the idle task's interrupts are kept.
func TestIdleTask(t *testing.T) {
	inInterrupt := regexp.MustCompile(`(^|;)` + interruptEntry + `(;|$)`)
	isIdling := func(row h.Stack) bool { return isIdleTask(row) && !inInterrupt.MatchString(row.Path) }
	h.Record(t, "-d", "300ms").Profile().Filter(isIdling).ExpectNone(t, "idling")

	cpu := h.CPUs(t)[0]
	run := h.Record(t, "--idle", "-C", strconv.Itoa(cpu), "-d", "1")
	timer := h.StartTimer(t, 999)
	all := run.Profile().By("cpu")
	// A busy machine has no idle samples, but then others fill the time.
	ticks := timer.Ticks().Between(all.Span()).Filter(func(tick h.Tick) bool { return tick.CPU == cpu })
	h.ExpectNear(t, "a second of one CPU", all.Seconds(), ticks.Seconds(), 0.1)
	if got, want := all.Filter(isIdleTask).Seconds(), ticks.Of("0").Seconds(); math.Abs(got-want) > 0.1 {
		t.Errorf("the idle task has %.2f s, want %.2f s", got, want)
	}
}

func isOnExt4(dir string) bool {
	var system syscall.Statfs_t
	return syscall.Statfs(dir, &system) == nil && system.Type == 0xef53
}

func TestBuiltInModule(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	symbols, _ := os.ReadFile("/proc/kallsyms")
	if !isOnExt4(dir) || !strings.Contains(string(symbols), " ext4_create\n") {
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
			named++
			if inExt4 {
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
	t.Parallel()
	testenv.NeedRoot(t)
	faults := h.Command(t, h.Kprof(t), "-e", "page-faults", "--", h.Workload(t, "kernel.c"), "faults", "50000").Profile()
	h.ExpectNear(t, "faults", faults.By("page-faults").Matching(fromMain+`touch_pages$`).Total(), 50000, 0.05)
	if unit := faults.Profile.SampleType[1].Unit; unit != "count" {
		t.Errorf("faults are in %s", unit)
	}
}

func TestOpensInPprofWithNoBinaries(t *testing.T) {
	t.Parallel()
	program := h.Copy(t, h.Workload(t, "cpu.c"), t.TempDir()+"/gone")
	run := h.Record(t, "--", program, "split", "0.3")
	if first := run.Profile().Profile.Mapping[0]; first.File != program || first.BuildID == "" {
		t.Errorf("the first mapping is %+v", first)
	}
	h.Must(t, os.Remove(program))
	h.ExpectText(t, testenv.Run(t, "go", "tool", "pprof", "-top", "-tagfocus=module=user", run.Dir+"/cpu.pb.gz"), `(?s)File: gone.*Type: cpu.*seventy.*thirty`)
}
