package bench

import (
	"fmt"
	"os"
	"runtime"
	"testing"
	"time"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/base/bootcache"
	"github.com/kprof/kprof/internal/base/testenv"
	h "github.com/kprof/kprof/test/harness"
)

// BenchmarkMixedMachine is the main job, as the README types it.
func BenchmarkMixedMachine(b *testing.B) {
	compare(b, mixed, 99, perfDWARF, kprofWith("kprof", true), kprofWith("kprof, first run", false), perfFP)
}

func BenchmarkTwoBusy(b *testing.B) {
	for _, hz := range []int{99, 999} {
		b.Run(fmt.Sprintf("%d Hz", hz), func(b *testing.B) {
			compare(b, twoBusy, hz, perfDWARF, kprof(), kprofWith("kprof --no-lines, first run", false, "--no-lines"), perfFP, bpftrace)
		})
	}
}

func BenchmarkOtherWorkloads(b *testing.B) {
	for _, w := range []workload{compile, server, load("100 processes", 3, 100, 0), load("1,000 processes", 3, 1000, 0)} {
		compare(b, w, 999, perfDWARF, kprof(), perfFP, bpftrace)
	}
}

func BenchmarkKernelUnwinding(b *testing.B) {
	compare(b, load("two busy processes", 3, 2, 0), 999, bareGetStack, kprof(), kprof("--copy-stacks"))
	compare(b, load("two busy processes", 3, 2, 0), 9999, kprof(), kprof("--copy-stacks"))
}

// BenchmarkStartup times the profile of a command that does nothing. That command starts once sampling has.
// The kernel lets a tracepoint that was just given up be used again only after an RCU grace period, so the tools run apart.
// The last row shows a run that has to wait for that.
func BenchmarkStartup(b *testing.B) {
	testenv.NeedRoot(b)
	type timing struct{ sampling, end float64 }
	const apart = 250 * time.Millisecond
	run := func(pause time.Duration, cache, program string, args ...string) timing {
		p := h.Command(b, program, append(args, "date", "+%s.%N")...)
		p.Env = append(p.Env, "HOME="+p.Dir, bootcache.Variable+"="+cache)
		time.Sleep(pause)
		start := time.Now()
		p.Succeed()
		return timing{numberAfter(p.Out.String(), "") - float64(start.UnixNano())/1e9, time.Since(start).Seconds()}
	}
	names, turns := []string{"perf dwarf", "kprof, first run", "kprof", "kprof, straight after another"}, [][]timing{}
	for range 3 * *repeats {
		cache := b.TempDir() + "/cache"
		perf := run(apart, cache, "perf", "record", "-o", "perf.data", "--call-graph", "dwarf")
		ours := func(pause time.Duration) timing { return run(pause, cache, h.Kprof(b), "--") }
		turns = append(turns, []timing{perf, ours(apart), ours(apart), ours(0)})
	}
	rows := [][]string{{"", "ms until sampling", "ms in all", "ratio"}}
	for i, name := range names {
		var sampling, end, ratios []float64
		for _, turn := range turns {
			sampling, end, ratios = append(sampling, 1e3*turn[i].sampling), append(end, 1e3*turn[i].end), append(ratios, turn[i].end/turn[0].end)
		}
		rows = append(rows, []string{name, spread(sampling, "%.0f"), spread(end, "%.0f"), spread(ratios, "%.2f")})
	}
	printTable("a profile of date", rows)
}

func BenchmarkCompleteStacks(b *testing.B) {
	testenv.NeedRoot(b)
	rows := [][]string{{"", "kprof %", "in kernel %", "perf dwarf %"}}
	for _, w := range []workload{
		server, compile,
		script("sqlite3", "sqlite3", `sqlite3 :memory: 'with recursive n(i) as (select 1 union all select i+1 from n where i < 2000000) select count(distinct hex(i*i)) from n'`),
		script("python3", "python3", `python3 -c 'import json, re; [re.findall(r"\w+", json.dumps([{"a": i} for i in range(999)])) for _ in range(3000)]'`),
		script("perl", "perl", `perl -e 'for (1..300) { %h = map { ("k$_", $_) } 1..10000; @s = sort keys %h }'`),
		script("xz, two threads", "xz", `seq 1000000 | xz -T2 --block-size=1M >/dev/null`),
		script("openssl", "openssl", `openssl speed -seconds 1 -bytes 8192 rsa2048 sha256 >/dev/null`),
		script("GMP, no tables", "factor", `timeout 2 factor 3234876298347692837465928374659283746592837465928374659287 || true`),
		script("300 processes of 10 ms", "cpu", h.Workload(b, "lives.c")+" spawn 300 "+h.Workload(b, "cpu.c")+" deep 0.01 25"),
		script("500 frames", "cpu", h.Workload(b, "cpu.c")+" deep 2 500"),
		script("256 KB of stack", "cpu", h.Workload(b, "cpu.c")+" deep 2 64 4096"),
	} {
		ours, theirs := kprof().measure(b, 999, w), perfDWARF.measure(b, 999, w)
		rows = append(rows, []string{w.name, fmt.Sprintf("%.1f", 100*ours.complete), fmt.Sprintf("%.1f", 100*ours.inKernel), fmt.Sprintf("%.1f", 100*theirs.complete)})
	}
	printTable("user-mode samples that reach their thread's start, at 999 Hz", rows)
}

func BenchmarkOffCPU(b *testing.B) {
	// What bcc's offcputime does, at the tracepoint, since not every kernel has kprobes.
	peer := profiler{"bpftrace", func(b *testing.B, _ int, w workload) cost {
		return underBpftrace(b, `tracepoint:sched:sched_switch {
			if (tid) { @since[tid] = nsecs; @kernel[tid] = kstack; @user[tid] = ustack; }
			$next = (uint64)args->next_pid; $since = @since[$next];
			if ($since) { @waited[@kernel[$next], @user[$next]] = sum(nsecs - $since); delete(@since[$next]); }
		}`, w)
	}}
	for _, cpus := range []string{"0", "0,1"} {
		compare(b, script("perf bench sched pipe on CPUs "+cpus, "sched-pipe", "taskset -c "+cpus+" perf bench sched pipe -l 200000"), 99, peer, kprof("--off-cpu"))
	}
}

// bareGetStack is the floor: a program that only asks the kernel for both stacks.
var bareGetStack = profiler{"bpf_get_stack alone", func(b *testing.B, hz int, w workload) cost {
	const size, userStack = 127 * 8, 1 << 8
	buffer, err := ebpf.NewMap(&ebpf.MapSpec{Type: ebpf.PerCPUArray, KeySize: 4, ValueSize: size, MaxEntries: 1})
	h.Must(b, err)
	defer buffer.Close()
	code := asm.Instructions{
		asm.Mov.Reg(asm.R6, asm.R1), asm.StoreImm(asm.RFP, -4, 0, asm.Word), asm.Mov.Reg(asm.R2, asm.RFP), asm.Add.Imm(asm.R2, -4),
		asm.LoadMapPtr(asm.R1, buffer.FD()), asm.FnMapLookupElem.Call(), asm.JEq.Imm(asm.R0, 0, "end"), asm.Mov.Reg(asm.R7, asm.R0),
	}
	for _, flags := range []int32{0, userStack} {
		code = append(code, asm.Mov.Reg(asm.R1, asm.R6), asm.Mov.Reg(asm.R2, asm.R7), asm.Mov.Imm(asm.R3, size), asm.Mov.Imm(asm.R4, flags), asm.FnGetStack.Call())
	}
	program, err := ebpf.NewProgram(&ebpf.ProgramSpec{Type: ebpf.PerfEvent, License: "GPL", Instructions: append(code, asm.Mov.Imm(asm.R0, 0).WithSymbol("end"), asm.Return())})
	h.Must(b, err)
	defer program.Close()
	for cpu := range runtime.NumCPU() {
		attr := unix.PerfEventAttr{Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_CPU_CLOCK, Sample: uint64(hz), Bits: unix.PerfBitFreq}
		attr.Size = uint32(unsafe.Sizeof(attr))
		event, err := unix.PerfEventOpen(&attr, -1, cpu, -1, unix.PERF_FLAG_FD_CLOEXEC)
		h.Must(b, err)
		defer unix.Close(event)
		h.Must(b, unix.IoctlSetInt(event, unix.PERF_EVENT_IOC_SET_BPF, program.FD()))
	}
	rate := w.run(b)
	_, nanoseconds, runs := bpfUse(os.Getpid())
	return cost{rate: rate, bpfMicroseconds: nanoseconds / runs / 1e3}
}}
