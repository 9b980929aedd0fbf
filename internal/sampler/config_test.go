package sampler

import (
	"slices"
	"testing"
)

func TestCPULists(t *testing.T) {
	if got, err := ParseCPUList("4, 0,2-4"); err != nil || !slices.Equal(got, []int{0, 2, 3, 4}) {
		t.Errorf("got %v, %v", got, err)
	}
	for _, list := range []string{"", "a", "3-1", "-1", "1,", "0-99999999"} {
		if got, err := ParseCPUList(list); err == nil {
			t.Errorf("%q gave %v", list, got)
		}
	}
}

func TestKernelsThatMayDeadlock(t *testing.T) {
	for _, c := range []struct {
		name, version string
		want          bool
	}{
		{"5.18.19", "", false}, {"5.19.0-50-generic", "", true}, {"6.1.35", "", true}, {"6.1.36", "", false},
		{"6.2.16", "", true}, {"6.3.9-arch1", "", true}, {"6.3.10", "", false}, {"6.4.0", "", false},
		{"6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)", true},
		{"6.1.0-18-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.76-1 (2024-02-01)", false},
	} {
		if got := parseRelease(c.name, c.version).userReadsMayDeadlock(); got != c.want {
			t.Errorf("%s: %v", c.name, got)
		}
	}
}
