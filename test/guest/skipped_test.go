//go:build guest

package guest

import (
	"strconv"
	"testing"

	"github.com/kprof/kprof/test/harness"
)

// The kernel runs no sampling program while its CPU is in a map look-up or in a tracepoint's program.
var skippedTickChecks = []check{
	{"ticks in BPF map look-ups", func(t *testing.T, r results) {
		all := expectEveryTick(t, r, "bpfmap")
		all.ExpectMostly(t, `^_start;.*;main;.*sys_bpf;`, 0.5)
	}},
	{"ticks in a tracepoint's program", func(t *testing.T, r results) {
		all := expectEveryTick(t, r, "traced")
		inProgram := all.Matching(`^_start;.*;main;hit_tracepoint;.*;bpf_prog_\w+_busy$`)
		all.ExpectShare(t, "in the program", inProgram.Where("module_kind", "bpf"), 0.5)
	}},
}

// expectEveryTick compares the recording of a workload that ran under ticks with the kernel's own counts.
func expectEveryTick(t *testing.T, r results, workload string) harness.Stacks {
	t.Helper()
	all := r.profile(t, workload)
	own := all.Where("comm", workload)
	lost, err := strconv.ParseFloat(all.Comment("lost samples"), 64)
	harness.Must(t, err)
	reference := r.cpuTime(t, workload)

	t.Logf("%.0f samples and %.0f lost", own.Total(), lost)
	reference.expect(t, "seconds sampled or lost", (own.Total()+lost)/frequency, 0.1)
	reference.expect(t, "seconds sampled", own.Total()/frequency, 0.15)
	// The timer's handler runs with interrupts off, so no tick can find it running.
	own.Matching(`hrtimer_interrupt|hrtimer_run_queues|perf_swevent_hrtimer|(timer_interrupt|arch_timer_handler_\w+)$`).
		ExpectNone(t, "frames of the sampling timer")
	// On its way out, the interrupt may run softirqs, the scheduler or work for the task with interrupts on.
	leaving := own.Matching(`softirq|irq_exit|schedule|irqentry_exit|exit_to_user_mode|do_notify_resume`)
	without(own, leaving).Matching(`sysvec_apic_timer|el[01]\w*_irq\b`).ExpectNone(t, "frames of the timer's interrupt")
	return own
}
