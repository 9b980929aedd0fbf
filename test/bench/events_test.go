package bench

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	h "github.com/kprof/kprof/test/harness"
)

// timed makes a workload of a command that does a fixed amount of work.
func timed(name string, command ...string) workload {
	return workload{name, nil, func(b *testing.B) float64 {
		start := time.Now()
		h.Command(b, command[0], command[1:]...).Succeed()
		return 1 / time.Since(start).Seconds()
	}}
}

// perfOf records every one of some events with its stack, as perf does by default. perf needs tracefs, which it gets in a
// mount namespace of its own. What it writes is thrown away, so the disk has no part in the figure.
func perfOf(events string) profiler {
	return profiler{"perf record -g -e " + events, func(b *testing.B, _ int, w workload) cost {
		return paced(b, metered(b, b.TempDir(), slices.Concat([]string{
			"unshare", "-m", "sh", "-c", `mount -t tracefs none /sys/kernel/tracing; exec "$@"`, "sh",
			"perf", "record", "-a", "-g", "-e", events, "-o", os.DevNull, "--no-buildid", "--no-bpf-event",
		}, pacer)...), w)
	}}
}

// The target is a smaller slowdown than perf's, so the last row must be negative against the one above. That of allocs
// must also be under 10%.
func BenchmarkEvents(b *testing.B) {
	stress := func(stressor string, workers, operations int) workload {
		return timed("stress-ng --"+stressor, "stress-ng", "-q", "--temp-path", b.TempDir(), "--"+stressor, fmt.Sprint(workers), "--"+stressor+"-ops", fmt.Sprint(operations))
	}
	const allocators, locks = "kmem:kmalloc,kmem:kmem_cache_alloc", "lock:contention_begin,lock:contention_end"
	files := timed("eventfd and close", h.Workload(b, "storms.c"), "files", "1500000")
	for _, c := range []struct {
		name, ours, theirs string
		w                  workload
	}{
		{"allocs of files", "allocs", allocators, files},
		{"allocs of forks", "allocs", allocators, stress("fork", 1, 4000)},
		{"pages", "pages", "kmem:mm_page_alloc", timed("page faults", h.Workload(b, "storms.c"), "pages", "1000000")},
		{"spinlock", "locks", locks, timed("two threads on one file table", h.Workload(b, "storms.c"), "table", "2000000")},
		{"sleeping lock", "locks", locks, timed("four threads that map memory", h.Workload(b, "storms.c"), "maps", "60000")},
		{"system call", "syscalls:sys_enter_close", "syscalls:sys_enter_close", files},
		{"tracepoint", "sched:sched_switch", "sched:sched_switch", schedPipe("0", 300000)},
		{"software event", "context-switches", "context-switches/period=1/", schedPipe("0", 300000)},
	} {
		b.Run(c.name, func(b *testing.B) { slowdowns(b, c.w, 99, perfOf(c.theirs), kprof("-e", c.ours)) })
	}
}
