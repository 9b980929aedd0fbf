package bench

import (
	"fmt"
	"strings"
	"testing"

	h "github.com/kprof/kprof/test/harness"
)

// BenchmarkGrowth measures pairs of jobs, of which the second has ten or more times as much of one thing.
func BenchmarkGrowth(b *testing.B) {
	timeBPF(b)
	// Each copy of the program is another file to kprof. They share three seconds of CPU.
	binaries := func(count int) workload {
		return script(fmt.Sprint(count, " binaries"), "", fmt.Sprintf(`for i in $(seq %d); do cp %s cpu$i; ./cpu$i deep %f 25; done`, count, h.Workload(b, "cpu.c"), 3/float64(count)))
	}
	events := strings.Fields(`page-faults context-switches cpu-migrations allocs pages locks sched:sched_wakeup sched:sched_process_exec
		syscalls:sys_enter_openat syscalls:sys_enter_mmap`)
	building := func(name string) workload { return workload{name, nil, compile.run} }
	rows := [][]string{{"", "Hz", "CPU s", "peak MB"}}
	for _, job := range []struct {
		workload
		hz    int
		flags []string
	}{
		{load("3 s", 3, 2, 4), 999, nil}, {load("30 s", 30, 2, 4), 999, nil},
		{load("100 processes", 3, 100, 0), 999, nil}, {load("1,000 processes", 3, 1000, 0), 999, nil},
		{binaries(30), 999, nil}, {binaries(300), 999, nil},
		{building("1 event"), 99, []string{"-e", events[0]}}, {building("10 events"), 99, []string{"-e", strings.Join(events, ",")}},
		{load("4,096 stacks", 5, 2, 11), 9999, nil}, {load("65,536 stacks", 5, 2, 15), 9999, nil},
	} {
		c := kprof(job.flags...).measure(b, job.hz, job.workload)
		rows = append(rows, []string{job.name, fmt.Sprint(job.hz), fmt.Sprintf("%.2f", c.cpu), fmt.Sprintf("%.0f", c.megabytes)})
	}
	printTable("growth", rows)
}
