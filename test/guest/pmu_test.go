//go:build guest

package guest

import (
	"strings"
	"testing"

	"github.com/kprof/kprof/test/harness"
)

var pmuChecks = []check{
	{"cycles", func(t *testing.T, r results) { expectCycles(t, r, "cycles", `^_start;.*;main;(descend;){5}leaf`) }},
	{"cycles with waits", func(t *testing.T, r results) {
		all := expectCycles(t, r, "cycles-waits", `^_start;.*;main;(compute|descend)`)
		slept := all.By("off_cpu").Matching(`^_start;.*;main;long_sleeps;.*;__schedule$`)
		harness.ExpectNear(t, "long sleeps", slept.Seconds(), r.numbers(t, "cycles-waits.out", 1)[0], 0.1)
	}},
	{"cycles among many switches", func(t *testing.T, r results) {
		all := r.profile(t, "cycles-switches")
		// Under emulation, starting can take a good part of the run.
		all = without(all, all.Matching(`execve;|;(__libc_setup_tls|__libc_init_first|\w*tunable\w*|open_task_clock)(;|$)`))
		all.Where("state", "").ExpectMostly(t, `;(quick_exchanges|echo)\b`, 0.8)
		// On this kernel, a stall whose stack was not taken at switch-out has only its user leaf.
		// QEMU runs one CPU at a time, which makes stalls of some reads and writes too.
		const complete = `;(quick_exchanges|slow_exchange|echo)\b`
		all.By("off_cpu").ExpectMostly(t, complete+`|^\[truncated\];(poll|clock_nanosleep|read|write);`, 0.95)
		all.By("off_cpu").Matching(`;pipe_read;`).ExpectMostly(t, complete, 0.5)
	}},
	{"no false warning of throttling", func(t *testing.T, r results) {
		// The third recording is near the limit, and may truly be throttled.
		for _, name := range []string{"cycles", "cycles-waits"} {
			if strings.Contains(r[name+".log"], "throttled") {
				t.Errorf("%s ran far below the kernel's limit, and says:\n%s", name, r[name+".log"])
			}
		}
	}},
}

// expectCycles checks the recording of a workload that ran under ticks. QEMU counts one cycle in a nanosecond.
func expectCycles(t *testing.T, r results, name, pattern string) harness.Stacks {
	t.Helper()
	all := r.profile(t, name)
	own := all.Filter(func(row harness.Stack) bool { return row.Tag("comm") != "ticks" })
	own.InUserMode().ExpectMostly(t, pattern, 0.7)
	r.cpuTime(t, name).expect(t, "cycles as seconds", own.By("cycles").Seconds(), 0.2)
	return all
}
