//go:build guest

package guest

import (
	"testing"

	"github.com/kprof/kprof/test/harness"
)

var fallbackChecks = []check{
	{"a kernel on which reading user memory is unsafe", func(t *testing.T, r results) {
		all := r.profile(t, "unsafe")
		const warning = `reading stacks can hang this kernel, so user stacks follow frame pointers only`
		harness.ExpectText(t, r["unsafe.log"], warning)
		harness.ExpectText(t, r["unsafe.doctor"], warning)
		// The next recording shows that the kprobe sees such reads.
		if reads, later := r.numbers(t, "unsafe.reads", 1)[0], r.numbers(t, "refused.reads", 1)[0]; reads != 0 || later == 0 {
			t.Errorf("%.0f reads of user memory, and %.0f where they are safe", reads, later)
		}
		all.Where("comm", "gowork").ExpectMostly(t, `^runtime.goexit;runtime.main;main.main;main.allocate;`, 0.1)
		all.Matching(`main.main;main.frameless`).ExpectNone(t, "stacks that skip the caller of a function with no frame")
		// This program has no frame pointers, so its stacks must not pass for complete ones.
		all.Where("comm", "cpu").InUserMode().ExpectMostly(t, `^\[truncated\];(.*;)?leaf$`, 0.9)
		all.By("waits").Where("comm", "wakers").Matching(`pipe_read;`).ExpectMostly(t, `;\[woken by\];.*pipe_write`, 0.8)
		harness.ExpectNear(t, "calls to dup", all.Having("sys_enter_dup").Where("comm", "known").By("sys_enter_dup").Total(), 200, 0.1)
	}},
	{"a verifier that refuses the unwinder", func(t *testing.T, r results) {
		for _, name := range []string{"refused", "refused-waits"} {
			all := r.profile(t, name)
			harness.ExpectText(t, r[name+".log"], `verifier refuses the unwinder, so stacks are copied`)
			all.Matching(`descend;leaf`).ExpectMostly(t, underMain+`(descend;){25}leaf`, 1)
			if share := all.UnwoundInKernel(t); share != 0 {
				t.Errorf("%s: %.0f%% of stacks were unwound in the kernel", name, 100*share)
			}
		}
		all := r.profile(t, "refused-waits")
		all.By("waits").Matching(`;await_bell;`).ExpectMostly(t, underMain+`await_bell;.*;__schedule$`, 0.95)
		all.Having("sys_enter_dup").Where("comm", "known").ExpectMostly(t, underMain+`(many|few)_dups;`, 1)
	}},
	{"a verifier that refuses Python's walker", func(t *testing.T, r results) {
		all := r.profile(t, "no-walker")
		harness.ExpectText(t, r["no-walker.log"], `^kprof: warning: this kernel's verifier refuses Python's walker`)
		all.Matching(`descend;leaf`).ExpectMostly(t, underMain+`(descend;){25}leaf`, 1)
	}},
	{"a verifier that refuses more", func(t *testing.T, r results) {
		harness.ExpectText(t, r.refusal(t, "all-refused"), `^kprof: cannot load the BPF programs: .*frame pointer is read only.*; report the verifier's refusal.*\n$`)
	}},
}
