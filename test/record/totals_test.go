package record

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/internal/process/cgroup"
	h "github.com/kprof/kprof/test/harness"
)

func needTwoCPUs(t *testing.T) {
	if runtime.NumCPU() < 2 {
		testenv.Missing(t, "two CPUs")
	}
}

// CPU 0 sends packets that CPU 1 filters in a softirq, whatever that CPU was doing.
func TestSoftirqsOfAnIdleCPU(t *testing.T) {
	needTwoCPUs(t)
	testenv.NeedRoot(t)
	script := `mount -t sysfs none /sys; ip link set lo up; echo 2 >/sys/class/net/lo/queues/rx-0/rps_cpus
		{ echo 'table ip filter { chain in { type filter hook input priority 0'; seq -f 'udp dport %g counter drop' 300 -1 9; echo '}'; echo '}'; } | $1 -f -
		exec taskset -c 0 $0`
	sender := h.Command(t, "unshare", "-n", "-m", "sh", "-ec", script, h.Workload(t, "packets.c"), testenv.Tool(t, "nft")).Begin()
	h.Eventually(t, "packets", func() bool { return sender.Out.String() != "" })

	// The two run at once, on the same packets. Their rates differ so that their ticks do not keep step.
	plain, idling := h.Record(t, "-C", "1", "-d", "2").Begin(), h.Record(t, "-C", "1", "-d", "2", "--idle", "-F", "1499").Begin()
	filtering := func(run *h.Process) float64 { return run.Profile().By("cpu").Matching(`nft_do_chain`).Seconds() }
	if got, want := filtering(plain), filtering(idling); want < 0.03 || got < want/2 {
		t.Errorf("nf_tables has %.3f s, and %.3f s with --idle", got, want)
	}
}

// ticks returns how many samples a profile has and how many it says were lost.
func ticks(t *testing.T, all h.Stacks) (kept, lost float64) {
	lost, err := strconv.ParseFloat(all.Comment("lost samples"), 64)
	h.Must(t, err)
	return all.Total(), lost
}

// Stolen time can only add ticks to those of the CPU clock, so the tests below need a lower bound alone.
func TestTicksThatTheKernelSkipsAreRecovered(t *testing.T) {
	run := h.Record(t, "--", h.Workload(t, "bpfmap.c"), "1")
	all := run.Profile()
	if kept, lost := ticks(t, all); kept+lost < 0.95*999*run.Numbers()[0] || lost > kept/10 {
		t.Errorf("%.0f samples and %.0f lost in %v s", kept, lost, run.Numbers()[0])
	}
	all.ExpectMostly(t, fromMain+`look_up;syscall;.*sys_bpf`, 0.85)
	all.ExpectShare(t, "outside the timer's interrupt", all.Filter(func(row h.Stack) bool { return !strings.Contains(row.Path, "hrtimer") }), 1)
}

func TestTicksThatSamplingOverrunsAreCounted(t *testing.T) {
	run := h.Record(t, "--copy-stacks", "-F", "9999", "--", h.Workload(t, "cpu.c"), "deep", "1", "75", "4096")
	kept, lost := ticks(t, run.Profile())
	if kept+lost < 0.9*9999*run.Numbers()[0] {
		t.Errorf("%.0f samples and %.0f lost in %v s", kept, lost, run.Numbers()[0])
	}
	var explained float64
	for _, match := range regexp.MustCompile(`(\d+) samples were lost because`).FindAllStringSubmatch(run.Err.String(), -1) {
		count, _ := strconv.ParseFloat(match[1], 64)
		explained += count
	}
	if explained != lost {
		t.Errorf("%.0f samples were lost, and the warnings explain %.0f:\n%s", lost, explained, &run.Err)
	}
}

func TestWaitsForAKernelLockAreNeverSleeping(t *testing.T) {
	needTwoCPUs(t)
	waits := h.Record(t, "--off-cpu", "--", h.Workload(t, "mapper.c"), "contend", "1").Profile().By("off_cpu").Matching(`rwsem_down_\w+_slowpath`)
	waits.Where("state", "sleeping").ExpectNone(t, "sleeping")
	if waits.Where("state", "uninterruptible").Total() == 0 {
		t.Error("the threads never waited for each other")
	}
}

func TestCgroupIsFollowedThroughARestart(t *testing.T) {
	t.Parallel()
	testenv.NeedRoot(t)
	if cgroup.Mount() == "" {
		testenv.Missing(t, "cgroup v2")
	}
	parent := fmt.Sprintf("%s/kprof-restart-%d.slice", cgroup.Mount(), os.Getpid())
	dir := parent + "/web.service"
	remove := func() {
		os.Remove(dir)
		os.Remove(parent)
	}
	t.Cleanup(remove)
	h.Must(t, os.MkdirAll(dir, 0o755))
	program := h.Workload(t, "cpu.c")
	run := h.Record(t, "--cgroup", dir, "--", "sh", "-c", "echo 1; exec sleep 600").Begin()
	h.Eventually(t, "sampling", func() bool { return run.Out.String() != "" })

	remove()
	h.Eventually(t, "the warning", func() bool { return strings.Contains(run.Err.String(), "web.service was removed") })
	h.Must(t, os.MkdirAll(dir, 0o755))
	time.Sleep(20 * time.Millisecond)
	service := h.Command(t, "sh", "-c", `echo $$ >$1/cgroup.procs; exec $0 split 0.5`, program, dir).Succeed()
	h.Must(t, run.Process.Signal(syscall.SIGTERM))
	if all := run.Profile().Where("systemd_unit", "web.service"); all.By("cpu").Seconds() < 0.85*service.Numbers()[0] {
		t.Errorf("%.2f s of the restarted service's %v", all.By("cpu").Seconds(), service.Numbers()[0])
	}
}
