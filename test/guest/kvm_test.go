//go:build guest

package guest

import "testing"

var kvmChecks = []check{
	{"ticks in a vCPU", func(t *testing.T, r results) {
		vcpu := r.profile(t, "kvm").Where("comm", "vcpu")
		inGuest := vcpu.Matching(`;\[guest\]$`)
		t.Logf("of %.0f ticks, %.0f are in the guest and %.0f in user mode", vcpu.Total(), inGuest.Total(), vcpu.InUserMode().Total())
		vcpu.ExpectShare(t, "in the guest", inGuest, 0.6)
		vcpu.ExpectShare(t, "not charged to user", without(vcpu, vcpu.InUserMode()), 0.97)
		inGuest.ExpectShare(t, "labelled", inGuest.Where("module", "guest").Where("module_kind", "guest"), 1)
		inGuest.ExpectMostly(t, `^_start;.*;main;run_vcpu;_*ioctl;\[guest\]$`, 1)
	}},
}
