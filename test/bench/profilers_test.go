// Package bench measures kprof beside other profilers, on the same work in one run. It needs the machine to itself.
package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/testenv"
	h "github.com/kprof/kprof/test/harness"
)

func TestMain(m *testing.M) { h.Main(m) }

// cost is what one recording cost. A figure that does not apply is NaN or zero.
type cost struct {
	cpu, megabytes, bpfMicroseconds float64
	whole, inKernel, lost           float64
	rate                            float64 // the workload's
}

// A profiler samples the whole machine while a workload runs.
type profiler struct {
	name    string
	measure func(b *testing.B, hz int, w workload) cost
}

// Each tool waits for this command, which ends when its input does.
var pacer = []string{"--", "sh", "-c", "echo ready; read line || true"}

var threadStart = regexp.MustCompile(`\b(_start|__libc_start_main\w*|__libc_start_call_main|start_thread|_*clone3?|_dl_start_user)\b`)

// during runs work once the tool is ready, and then stops the tool.
func during(b *testing.B, tool *h.Process, ready string, w workload, stop func()) (c cost) {
	tool.Begin()
	h.Eventually(b, tool.Path, func() bool { return strings.Contains(tool.Out.String(), ready) })
	time.Sleep(200 * time.Millisecond)
	c.rate = w.run(b)
	mapBytes, nanoseconds, runs := bpfUse(tool.PID())
	stop()
	c.add(tool.Succeed())
	c.megabytes += mapBytes / 1e6
	c.bpfMicroseconds = nanoseconds / runs / 1e3
	return c
}

func paced(b *testing.B, tool *h.Process, w workload) cost {
	input, err := tool.StdinPipe()
	h.Must(b, err)
	return during(b, tool, "ready", w, func() { input.Close() })
}

func (c *cost) add(p *h.Process) {
	c.cpu += (p.ProcessState.UserTime() + p.ProcessState.SystemTime()).Seconds()
	c.megabytes = max(c.megabytes, float64(p.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)*1024/1e6)
}

// bpfUse adds up a process's BPF maps, and the time of its perf_event programs.
func bpfUse(pid string) (mapBytes, nanoseconds, runs float64) {
	files, _ := filepath.Glob("/proc/" + pid + "/fdinfo/*")
	for _, file := range files {
		info, _ := os.ReadFile(file)
		field := func(name string) float64 { return numberAfter(string(info), `(?m)^`+name+`:\s+`) }
		if field("map_type") != 0 {
			mapBytes += field("memlock")
		} else if field("prog_type") == float64(ebpf.PerfEvent) {
			nanoseconds, runs = nanoseconds+field("run_time_ns"), runs+field("run_cnt")
		}
	}
	return mapBytes, nanoseconds, runs
}

func numberAfter(text, pattern string) float64 {
	match := regexp.MustCompile(pattern + `([\d.]+)`).FindStringSubmatch(text)
	if match == nil {
		return 0
	}
	number, _ := strconv.ParseFloat(match[1], 64)
	return number
}

// timeBPF has the kernel time BPF programs until the benchmark ends.
func timeBPF(b *testing.B) {
	testenv.NeedRoot(b)
	stats, err := ebpf.EnableStats(unix.BPF_STATS_RUN_TIME)
	h.Must(b, err)
	b.Cleanup(func() { stats.Close() })
}

func kprof(flags ...string) profiler {
	return profiler{strings.TrimSpace("kprof " + strings.Join(flags, " ")), func(b *testing.B, hz int, w workload) cost {
		tool := h.Command(b, h.Kprof(b), slices.Concat([]string{"-a", "--no-lines", "-F", fmt.Sprint(hz)}, flags, pacer)...)
		c := paced(b, tool, w)
		all := tool.Profile()
		judged := all.InUserMode().Filter(func(row h.Stack) bool { return slices.Contains(w.comms, row.Tag(schema.LabelComm)) })
		c.whole = judged.Whole().Total() / judged.Total()
		c.inKernel = numberAfter(all.Fact(schema.KeyUserStacks), `, `) / numberAfter(all.Fact(schema.KeyUserStacks), ` of `)
		c.lost = numberAfter(all.Fact(schema.KeyLostSamples), "")
		return c
	}}
}

func perf(name string, flags ...string) profiler {
	return profiler{name, func(b *testing.B, hz int, w workload) cost {
		inDir := func(dir string, args ...string) *h.Process {
			p := h.Command(b, "perf", args...)
			p.Dir, p.Env = dir, append(p.Env, "HOME="+dir)
			return p
		}
		dir := b.TempDir()
		defer os.Remove(dir + "/perf.data")
		c := paced(b, inDir(dir, slices.Concat([]string{"record", "-a", "-F", fmt.Sprint(hz)}, flags, pacer)...), w)
		report := inDir(dir, "report", "--stdio", "--no-inline").Succeed()
		c.add(report)
		c.lost = numberAfter(report.Out.String(), "Total Lost Samples: ")

		var whole, all float64
		script := inDir(dir, "script", "--no-inline", "-F", "comm,ip,sym").Succeed()
		for sample := range strings.SplitSeq(script.Out.String(), "\n\n") {
			comm, stack, _ := strings.Cut(sample, "\n")
			if slices.Contains(w.comms, strings.TrimSpace(comm)) && !strings.HasPrefix(strings.TrimSpace(stack), "ffff") {
				if all++; threadStart.MatchString(stack) {
					whole++
				}
			}
		}
		c.whole = whole / all
		return c
	}}
}

var (
	perfDWARF = perf("perf dwarf", "--call-graph", "dwarf")
	perfFP    = perf("perf -g", "-g")
	bpftrace  = profiler{"bpftrace", func(b *testing.B, hz int, w workload) cost {
		return underBpftrace(b, fmt.Sprintf(`profile:hz:%d /pid/ { @[comm, kstack, ustack] = count(); }`, hz), w)
	}}
	alone = profiler{"none", func(b *testing.B, _ int, w workload) cost { return cost{rate: w.run(b)} }}
)

// bpftrace needs tracefs, which it gets in a mount namespace of its own.
func underBpftrace(b *testing.B, program string, w workload) cost {
	tool := h.Command(b, "unshare", "-m", "sh", "-c", `mount -t debugfs none /sys/kernel/debug; exec "$0" -B none -e "$1"`,
		testenv.Tool(b, "bpftrace"), program+` interval:ms:100 /!@said/ { @said = 1; printf("ready\n"); }`)
	return during(b, tool, "ready", w, func() { h.Must(b, tool.Process.Signal(syscall.SIGINT)) })
}
