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

	"github.com/kprof/kprof/internal/base/bootcache"
	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/internal/schema"
	h "github.com/kprof/kprof/test/harness"
)

func TestMain(m *testing.M) { h.Main(m) }

// cost is what one recording cost. A figure that does not apply is NaN or zero.
type cost struct {
	cpu, megabytes, bpfMicroseconds float64
	complete, inKernel, lost        float64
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

// metered runs a tool under GNU time. A direct child's peak memory would start at this process's.
func metered(b *testing.B, dir string, command ...string) *h.Process {
	p := h.Command(b, "time", append([]string{"-f", "%M", "-o", "peak", "sh", "-c", `echo $$ >pid; exec "$@"`, "sh"}, command...)...)
	p.Dir, p.Env = dir, append(p.Env, "HOME="+dir)
	return p
}

func readNumber(b *testing.B, path string) float64 {
	data, err := os.ReadFile(path)
	h.Must(b, err)
	return numberAfter(string(data), "")
}

// during runs a workload once the tool says that it is ready, and then stops the tool.
func during(b *testing.B, tool *h.Process, w workload, stop func(pid int)) (c cost) {
	tool.Begin()
	h.Eventually(b, tool.String(), func() bool { return strings.Contains(tool.Out.String(), "ready") })
	time.Sleep(200 * time.Millisecond)
	c.rate = w.run(b)
	pid := int(readNumber(b, tool.Dir+"/pid"))
	mapBytes, nanoseconds, runs := bpfUse(pid)
	stop(pid)
	c.add(b, tool.Succeed())
	c.megabytes += mapBytes / 1e6
	c.bpfMicroseconds = nanoseconds / runs / 1e3
	return c
}

func paced(b *testing.B, tool *h.Process, w workload) cost {
	input, err := tool.StdinPipe()
	h.Must(b, err)
	return during(b, tool, w, func(int) { input.Close() })
}

func (c *cost) add(b *testing.B, p *h.Process) {
	c.cpu += (p.ProcessState.UserTime() + p.ProcessState.SystemTime()).Seconds()
	c.megabytes = max(c.megabytes, readNumber(b, p.Dir+"/peak")*1024/1e6)
}

// bpfUse adds up a process's BPF maps, and the time of its perf_event programs.
func bpfUse(pid int) (mapBytes, nanoseconds, runs float64) {
	files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fdinfo/*", pid))
	counted := map[float64]bool{} // A process may have several descriptors of one map.
	for _, file := range files {
		info, _ := os.ReadFile(file)
		field := func(name string) float64 { return numberAfter(string(info), `(?m)^`+name+`:\s+`) }
		if id := field("map_id"); id != 0 && !counted[id] {
			mapBytes, counted[id] = mapBytes+field("memlock"), true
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

// kprof runs with --no-lines, since perf report gives no lines either.
func kprof(flags ...string) profiler {
	return kprofWith(strings.TrimSpace("kprof --no-lines "+strings.Join(flags, " ")), true, append([]string{"--no-lines"}, flags...)...)
}

// kprofWith finds the cache of the kernel's symbols filled if it is warm, and else runs as for the first time in a boot.
func kprofWith(name string, warm bool, flags ...string) profiler {
	return profiler{name, func(b *testing.B, hz int, w workload) cost {
		dir := b.TempDir()
		cache := bootcache.Variable + "=" + dir + "/cache"
		if warm {
			first := h.Command(b, h.Kprof(b), "--", "true")
			first.Env = append(first.Env, cache)
			first.Succeed()
		}
		tool := metered(b, dir, slices.Concat([]string{h.Kprof(b), "-a", "-F", fmt.Sprint(hz)}, flags, pacer)...)
		tool.Env = append(tool.Env, cache)
		c := paced(b, tool, w)
		all := tool.Profile()
		judged := all.InUserMode().Filter(func(row h.Stack) bool { return slices.Contains(w.comms, row.Tag(schema.LabelComm)) })
		c.complete = judged.Complete().Total() / judged.Total()
		c.inKernel = numberAfter(all.Comment(schema.KeyUserStacks), `, `) / numberAfter(all.Comment(schema.KeyUserStacks), ` of `)
		c.lost = numberAfter(all.Comment(schema.KeyLostSamples), "")
		return c
	}}
}

func perf(name string, flags ...string) profiler {
	return profiler{name, func(b *testing.B, hz int, w workload) cost {
		dir := b.TempDir()
		defer os.Remove(dir + "/perf.data")
		c := paced(b, metered(b, dir, slices.Concat([]string{"perf", "record", "-o", "perf.data", "-a", "-F", fmt.Sprint(hz)}, flags, pacer)...), w)
		report := metered(b, dir, "perf", "report", "-i", "perf.data", "--stdio", "--no-inline").Succeed()
		c.add(b, report)
		c.lost = numberAfter(report.Out.String(), "Total Lost Samples: ")

		var complete, all float64
		script := metered(b, dir, "perf", "script", "-i", "perf.data", "--no-inline", "-F", "comm,ip,sym").Succeed()
		for sample := range strings.SplitSeq(script.Out.String(), "\n\n") {
			comm, stack, _ := strings.Cut(sample, "\n")
			if slices.Contains(w.comms, strings.TrimSpace(comm)) && !strings.HasPrefix(strings.TrimSpace(stack), "ffff") {
				all++
				if threadStart.MatchString(stack) {
					complete++
				}
			}
		}
		c.complete = complete / all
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
	tool := metered(b, b.TempDir(), "unshare", "-m", "sh", "-c", `mount -t debugfs none /sys/kernel/debug; exec "$0" -B none -e "$1"`,
		testenv.Tool(b, "bpftrace"), program+` interval:ms:100 /!@said/ { @said = 1; printf("ready\n"); }`)
	return during(b, tool, w, func(pid int) { h.Must(b, syscall.Kill(pid, syscall.SIGINT)) })
}
