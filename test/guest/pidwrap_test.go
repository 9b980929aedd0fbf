//go:build guest

package guest

import "testing"

var pidWrapChecks = []check{
	{"reused PIDs", func(t *testing.T, r results) {
		const pidsInUse = 130
		forks := r.numbers(t, "pidwrap.forks", 2)
		if wraps := (forks[1] - forks[0]) / pidsInUse; wraps < 3 {
			t.Errorf("PIDs wrapped only %.1f times", wraps)
		}
		all := r.profile(t, "pidwrap")
		t.Logf("%.0f forks", forks[1]-forks[0])
		all.ExpectShare(t, "in the target's cgroup", all.Where("cgroup", "/target"), 0.5)
		all.By("off_cpu").Where("cgroup", "/foreign").ExpectNone(t, "foreign processes")
		all.By("off_cpu").Where("comm", "foreign").ExpectNone(t, "processes with the foreign name")
	}},
}
