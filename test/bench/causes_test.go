package bench

import (
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"testing"

	h "github.com/kprof/kprof/test/harness"
)

var baseline = flag.String("baseline", "", "the absolute path of an earlier kprof, for BenchmarkLabels to compare with")

// fsyncs has fio flush each of a fixed number of small writes. The rate is fio's own, which leaves out its start.
func fsyncs(where, folder string, writes int) workload {
	return workload{"fio with fsync on " + where, []string{"fio"}, func(b *testing.B) float64 {
		fio := h.Command(b, "fio", "--name=fsyncs", "--directory="+folder, "--rw=randwrite", "--bs=4k", "--fsync=1",
			fmt.Sprintf("--size=%dk", 4*writes), "--output-format=json")
		var report struct {
			Jobs []struct{ Write struct{ IOPS float64 } }
		}
		h.Must(b, json.Unmarshal([]byte(fio.Succeed().Out.String()), &report))
		return report.Jobs[0].Write.IOPS
	}}
}

func schedPipe(cpus string, loops int) workload {
	return workload{"perf bench sched pipe on CPUs " + cpus, []string{"sched-pipe"}, func(b *testing.B) float64 {
		run := h.Command(b, "taskset", "-c", cpus, "perf", "bench", "--format=simple", "sched", "pipe", "-l", fmt.Sprint(loops))
		return 1 / run.Succeed().Numbers()[0]
	}}
}

// The target is a slowdown under 3%. A loop device in memory is the hard case, since no wait for a disk hides the cost.
func BenchmarkCausesOnFsync(b *testing.B) {
	measure := func(b *testing.B, w workload) { slowdowns(b, w, 99, kprof(), kprof("--causes")) }
	b.Run("disk", func(b *testing.B) { measure(b, fsyncs("the temporary folder", b.TempDir(), 500)) })
	b.Run("ext4", func(b *testing.B) { measure(b, fsyncs("ext4 in memory", h.Mount(b, "ext4", "rw"), 4000)) })
	b.Run("btrfs", func(b *testing.B) { measure(b, fsyncs("btrfs in memory", h.Mount(b, "btrfs", "rw"), 2000)) })
}

// The target is a smaller slowdown than bpftrace's, so the last row must be negative against the one above.
func BenchmarkWakers(b *testing.B) {
	// This is what bcc's offwaketime does: it adds up waits by the stacks of the waiter and the waker.
	// The maps are cleared at the end, since printing their stacks takes minutes.
	peer := profiler{"bpftrace", func(b *testing.B, _ int, w workload) cost {
		return underBpftrace(b, `tracepoint:sched:sched_waking {
			$woken = (uint64)args->pid; @waker[$woken] = comm; @wakerKernel[$woken] = kstack; @wakerUser[$woken] = ustack;
		}
		tracepoint:sched:sched_switch {
			if (tid) { @since[tid] = nsecs; @kernel[tid] = kstack; @user[tid] = ustack; }
			$next = (uint64)args->next_pid; $since = @since[$next];
			if ($since) {
				@waited[@kernel[$next], @user[$next], @waker[$next], @wakerKernel[$next], @wakerUser[$next]] = sum(nsecs - $since);
				delete(@since[$next]);
			}
		}
		END { clear(@waited); clear(@wakerKernel); clear(@wakerUser); clear(@kernel); clear(@user); }`, w)
	}}
	b.Run("one CPU", func(b *testing.B) { slowdowns(b, schedPipe("0", 50000), 99, peer, kprof("--causes", "--off-cpu")) })
	b.Run("two CPUs", func(b *testing.B) { slowdowns(b, schedPipe("0,1", 20000), 99, peer, kprof("--causes", "--off-cpu")) })
}

// The labels of every recording must cost nothing measurable. No flag turns them off, so the comparison is with no
// profiler, and with the kprof of -baseline if there is one.
func BenchmarkLabels(b *testing.B) {
	var profilers []profiler
	if *baseline != "" {
		profilers = append(profilers, profiler{"baseline", func(b *testing.B, hz int, w workload) cost {
			return paced(b, metered(b, b.TempDir(), slices.Concat([]string{*baseline, "-a", "--no-lines", "-F", fmt.Sprint(hz)}, pacer)...), w)
		}})
	}
	profilers = append(profilers, kprof())
	b.Run("system calls", func(b *testing.B) { slowdowns(b, schedPipe("0", 100000), 999, profilers...) })
	b.Run("kworkers and softirqs", func(b *testing.B) {
		slowdowns(b, fsyncs("ext4 in memory", h.Mount(b, "ext4", "rw"), 4000), 999, profilers...)
	})
}
