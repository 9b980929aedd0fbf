package record

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kprof/kprof/internal/base/testenv"
	h "github.com/kprof/kprof/test/harness"
)

const (
	// The frequencies differ, so that the two timers do not keep in step and sample each other's work.
	kprofFrequency = 999
	perfFrequency  = 907
	// At four standard errors, chance fails one comparison in 16,000.
	sigmas = 4
	// These samples count under their modules too.
	idleInterrupts = "interrupts on idle CPUs"
)

// TestAgreesWithPerf records the whole machine with both tools at once, so other load does not disturb it.
func TestAgreesWithPerf(t *testing.T) {
	kprof := h.Record(t, "-F", strconv.Itoa(kprofFrequency), "--no-lines", "-d", "4")
	perf := h.Command(t, "perf", append([]string{
		"record", "-o", "perf.data", "-a", "-g", "-e", "cpu-clock", "-F", strconv.Itoa(perfFrequency), "-k", "realtime", "-m", "4M",
		"--no-buildid", "--no-buildid-cache", "--no-bpf-event", "--synth=no", "--",
	}, kprof.Args...)...)
	loads := startMixedLoad(t)
	stat := watchProcStat(t)
	all := perf.Profile()
	readings := stat()
	for _, load := range loads {
		h.Must(t, syscall.Kill(-load.Process.Pid, syscall.SIGKILL))
		if load.Status() != -1 {
			t.Fatalf("%s ended early:\n%s", load.Cmd, &load.Err)
		}
	}

	ours := map[string]float64{idleInterrupts: all.Filter(isIdleTask).Total()}
	for _, row := range all.Rows {
		ours[row.Tag("module")] += float64(row.Value[0])
	}
	// perf charges the code of a KVM guest to the user code that runs it.
	ours["user"] += ours["guest"]
	delete(ours, "guest")
	start, end := all.Span()
	theirs, theirTotal := chargePerfSamples(t, perf.Dir, start, end)
	if min(theirs["user"], theirs["vmlinux"], theirs["nf_tables"]) < 20 {
		t.Fatalf("the load is too light to judge by: %v", theirs)
	}
	expectSameShares(t, ours, theirs, all.Total(), theirTotal)

	seconds := all.By("cpu").Seconds()
	h.ExpectNear(t, "CPU seconds, against perf's", seconds, theirTotal/perfFrequency, 0.05)
	least, most := busySeconds(t, readings, start, end)
	t.Logf("/proc/stat has %.2f to %.2f s, and kprof lost %.0f samples", least, most, all.LostSamples(t))
	h.ExpectNear(t, "CPU seconds, against /proc/stat", seconds, min(max(seconds, least), most), 0.05)
}

// startMixedLoad starts network, disk and compile loads. Each pauses often, so that interrupts also find idle CPUs.
func startMixedLoad(t *testing.T) []*h.Process {
	for _, tool := range []string{"ip", "nft", "gcc", "dd"} {
		testenv.Tool(t, tool)
	}
	kernel := h.Workload(t, "kernel.c")
	// Each packet passes every rule in a softirq, which gives a module a large share on any machine.
	rules := "table ip load {\nchain input {\ntype filter hook input priority 0\n" + strings.Repeat("udp sport 1 counter\n", 200) + "}\n}\n"
	network := h.Command(t, "sh", "-ec", `ip link set lo up; nft -f rules || { echo refused; exit; }; echo ready; exec "$0" network 600`, kernel)
	network.SysProcAttr.Cloneflags = syscall.CLONE_NEWNET
	h.Must(t, os.WriteFile(filepath.Join(network.Dir, "rules"), []byte(rules), 0o644))
	network.Begin()
	h.Eventually(t, "the network", func() bool { return network.Out.String() != "" })
	if network.Out.String() != "ready\n" {
		network.Status()
		testenv.Missing(t, "a kernel with nf_tables: "+network.Err.String())
	}
	repeat := func(script, argument string) *h.Process {
		load := h.Command(t, "sh", "-ec", "while :; do "+script+"; done", argument)
		load.Env = append(load.Env, "TMPDIR="+load.Dir)
		return load.Begin()
	}
	return []*h.Process{
		network,
		repeat(`"$0" files 0.03 .; dd if=/dev/zero of=data bs=4k count=1000 conv=fsync status=none; sleep 0.05`, kernel),
		repeat(`gcc -O2 -c "$0"; sleep 0.1`, filepath.Join(h.Root(), "test/workloads/cpu.c")),
	}
}

// expectSameShares makes a two-proportion z-test of each module that either tool has.
func expectSameShares(t *testing.T, ours, theirs map[string]float64, ourTotal, theirTotal float64) {
	either := maps.Clone(ours)
	maps.Copy(either, theirs)
	for _, module := range slices.Sorted(maps.Keys(either)) {
		got, want := ours[module]/ourTotal, theirs[module]/theirTotal
		pooled := (ours[module] + theirs[module]) / (ourTotal + theirTotal)
		// A few samples are far from normally distributed, so one more is allowed.
		allowed := sigmas*math.Sqrt(pooled*(1-pooled)*(1/ourTotal+1/theirTotal)) + 1/theirTotal
		line := fmt.Sprintf("%-24s kprof %5.2f%%, perf %5.2f%%, allowed ±%.2f", module, 100*got, 100*want, 100*allowed)
		if math.Abs(got-want) <= allowed {
			t.Log(line)
		} else {
			t.Error(line, "DIFFERS")
		}
	}
}

type kernelSymbol struct {
	address      uint64
	name, module string
}

// kernelSymbols reads kprof kallmodsyms, in order of address. Shared code's module is spelled "a:b".
func kernelSymbols(t *testing.T) (symbols []kernelSymbol) {
	for line := range strings.Lines(h.Command(t, h.Kprof(t), "kallmodsyms").Succeed().Out.String()) {
		symbol, modules, _ := strings.Cut(strings.TrimSpace(line), "\t")
		// The trampolines of ftrace and kprobes are tagged like a module's code, but belong to the core.
		if strings.HasPrefix(modules, "[__builtin__") {
			modules = ""
		}
		fields := strings.Fields(symbol)
		if address, err := strconv.ParseUint(fields[0], 16, 64); err == nil {
			name, _, _ := strings.Cut(fields[2], ".")
			symbols = append(symbols, kernelSymbol{address, name, strings.ReplaceAll(strings.Trim(modules, "[]"), "] [", ":")})
		}
	}
	slices.SortStableFunc(symbols, func(a, b kernelSymbol) int { return cmp.Compare(a.address, b.address) })
	return symbols
}

var isInterruptEntry = regexp.MustCompile(`^` + interruptEntry + `$`).MatchString

// charge applies the rule of docs/format.md to a call chain that begins at its leaf, with none of kprof's code.
func charge(symbols []kernelSymbol, chain []uint64) (module string, inInterrupt bool) {
	const kernelSpace = 1 << 63
	if len(chain) == 0 || chain[0] < kernelSpace {
		return "user", false
	}
	for depth, address := range chain {
		// A return address may be the first of the next function.
		if depth > 0 {
			address--
		}
		after := sort.Search(len(symbols), func(i int) bool { return symbols[i].address > address })
		if after == 0 {
			continue
		}
		inInterrupt = isInterruptEntry(symbols[after-1].name)
		if inInterrupt {
			break
		}
		module = cmp.Or(module, symbols[after-1].module)
	}
	return cmp.Or(module, "vmlinux"), inInterrupt
}

// chargePerfSamples counts the samples of a folder's perf.data by module, from a start up to an end, without idling.
func chargePerfSamples(t *testing.T, dir string, start, end time.Time) (counts map[string]float64, total float64) {
	script := h.Command(t, "perf", "script", "-i", filepath.Join(dir, "perf.data"), "-F", "tid,time,ip", "--no-inline")
	symbols, counts := kernelSymbols(t), map[string]float64{}
	// A sample is a paragraph of its thread, its time with a colon, and the addresses of its call chain.
	for sample := range strings.SplitSeq(strings.TrimSpace(script.Succeed().Out.String()), "\n\n") {
		fields := strings.Fields(sample)
		seconds, err := strconv.ParseFloat(strings.TrimSuffix(fields[1], ":"), 64)
		h.Must(t, err)
		if at := time.UnixMicro(int64(seconds * 1e6)); at.Before(start) || at.After(end) {
			continue
		}
		chain := make([]uint64, len(fields)-2)
		for i := range chain {
			chain[i], err = strconv.ParseUint(fields[i+2], 16, 64)
			h.Must(t, err)
		}
		module, inInterrupt := charge(symbols, chain)
		if isIdle := fields[0] == "0"; isIdle && !inInterrupt {
			continue
		} else if isIdle {
			counts[idleInterrupts]++
		}
		counts[module]++
		total++
	}
	return counts, total
}

// statReading is the text of /proc/stat at a time.
type statReading struct {
	at   time.Time
	text string
}

// watchProcStat reads /proc/stat every 20 ms until the function that it returns is called for the readings.
func watchProcStat(t *testing.T) func() []statReading {
	stop, result := make(chan struct{}), make(chan []statReading, 1)
	go func() {
		var readings []statReading
		for {
			text, _ := os.ReadFile("/proc/stat")
			readings = append(readings, statReading{time.Now(), string(text)})
			select {
			case <-time.After(20 * time.Millisecond):
			case <-t.Context().Done():
				return
			case <-stop:
				result <- readings
				return
			}
		}
	}()
	return func() []statReading {
		close(stop)
		return <-result
	}
}

// busySeconds returns the least and the most that /proc/stat says of how long the CPUs worked.
//
// It says so in two ways. Its busy columns are sampled by the scheduler's tick, and leave out stolen time, in which
// a timer ticks unless the steal is long. Its idle columns are timed, so the rest of the time holds all the steal.
func busySeconds(t *testing.T, readings []statReading, start, end time.Time) (least, most float64) {
	type sums struct{ busy, notIdle, steal float64 }
	at := func(when time.Time) sums {
		nearest := slices.MinFunc(readings, func(a, b statReading) int { return cmp.Compare(a.at.Sub(when).Abs(), b.at.Sub(when).Abs()) })
		var user, nice, system, idle, iowait, irq, softirq, steal float64
		_, err := fmt.Sscanf(nearest.text, "cpu %f %f %f %f %f %f %f %f", &user, &nice, &system, &idle, &iowait, &irq, &softirq, &steal)
		h.Must(t, err)
		const userHz = 100
		elapsed := nearest.at.Sub(start).Seconds() * float64(strings.Count(nearest.text, "\ncpu"))
		return sums{(user + nice + system + irq + softirq) / userHz, elapsed - (idle+iowait)/userHz, steal / userHz}
	}
	first, last := at(start), at(end)
	busy, notIdle, steal := last.busy-first.busy, last.notIdle-first.notIdle, last.steal-first.steal
	t.Logf("/proc/stat: %.2f s busy, %.2f s not idle, %.2f s stolen", busy, notIdle, steal)
	return min(busy, notIdle-steal), max(busy, notIdle)
}
