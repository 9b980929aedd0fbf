package recorder

import (
	"time"

	"github.com/kprof/kprof/internal/sampler"
	"github.com/kprof/kprof/internal/sampler/event"
)

// The views add up the numbers of warnings that begin alike, so each begins "N samples were lost because".
var lossWarnings = [...]string{
	event.RingFull: "%d samples were lost because kprof fell behind, so totals are too low; use a lower -F, or give kprof more CPU",
	event.RingFullOfEvents: "%d samples were lost because events came faster than kprof could read them, so totals are too low; " +
		"use a higher -c or none, or give kprof more CPU",
	event.RingHeld: "%d samples were lost because they interrupted kprof as it recorded another event; leave out --off-cpu and the other events, or use -e cpu-clock",
	event.Overrun:  "%d samples were lost because taking one took longer than the time between two, so totals are too low; use a lower -F",
	event.Skipped: "%d samples were lost because the kernel runs no sampling program during BPF map operations, kprobes and tracepoint programs, " +
		"or a PMU's interrupt was late, so totals are too low; -e cpu-clock sees the former",
	event.Late: "%d samples were lost because the timer was late, as it is while interrupts are off, the kernel throttles it or a hypervisor pauses the CPU; " +
		"use a lower -F, or -e cycles",
	event.LateOrSkipped: "%d samples were lost because the timer was late, or BPF was already active on that CPU; " +
		"a kernel built with CONFIG_DEBUG_INFO_BTF loses fewer",
}

func (r *Recorder) warnOfLosses(w *Window) {
	lost, warn := w.stats.Lost, r.log.Into(&w.warnings)
	for cause, count := range lost.ByCause {
		if count > 0 {
			warn(lossWarnings[cause], count)
		}
	}
	if lost.WaitTime > 0 {
		warn("%v of off-CPU time was lost because kprof fell behind; record fewer processes, or give kprof more CPU", lost.WaitTime.Round(time.Microsecond))
	}
	if lost.Waits > 0 {
		warn("%d waits were left out, past the limit of %d threads; choose processes with -p or --cgroup", lost.Waits, sampler.MaxWaiters)
	}
	// A few missed events are normal, since an interrupt can fire an event at any time. The profile's comments always give the number.
	if lost.MissedEvents > w.stats.Samples/20 {
		warn("%d events were missed because they fired while kprof was recording another on that CPU; "+
			"those of interrupts make totals too low, and those that kprof itself fired do not", lost.MissedEvents)
	}
	if lost.ModuleChanges > 0 {
		warn("the loading or unloading of %d modules was missed, so frames in loadable modules may be misnamed", lost.ModuleChanges)
	}
	if lost.EvictedCauses > 0 {
		warn("a cause was dropped from a full table %d times, so that work stays with its worker", lost.EvictedCauses)
	}
	if lost.UnsentCauses > 0 {
		warn("%d stacks of causes and wakers were lost because kprof fell behind, so that work stays with its worker; give kprof more CPU", lost.UnsentCauses)
	}
	// The kernel finds a PMU event's period by starting from 1, and throttles it meanwhile. That costs less than a sample.
	config, length := &r.config.Sampler, time.Duration(w.end-w.start)
	negligible := length / 100
	if config.FollowsFrequency() {
		negligible = max(negligible, time.Second/time.Duration(config.Frequency))
	}
	if w.throttled > negligible*time.Duration(w.cpus) {
		warn("the kernel throttled sampling, so totals are too low; use a lower -F, or raise the sysctl kernel.perf_event_max_sample_rate")
	}
}
