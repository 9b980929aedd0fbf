//go:build guest

package guest

import (
	"testing"

	"github.com/kprof/kprof/test/harness"
)

var filesystemChecks = []check{
	{"btrfs and overlayfs", func(t *testing.T, r results) {
		for _, comm := range []string{"on-btrfs", "on-overlay"} {
			r.profile(t, "filesystems").Where("comm", comm).InUserMode().ExpectMostly(t, `^_start;`, 0.97)
		}
	}},
}

var faultChecks = []check{
	{"CPU hotplug", func(t *testing.T, r results) {
		all := r.profile(t, "hotplug")
		all.Matching(`seventy|thirty`).ExpectMostly(t, `;main;split;`, 1)
		// kprof notices the CPU between two batches of samples, and under emulation one that reads kallsyms lasts over a second.
		harness.ExpectNear(t, "CPU after it came back", all.By("cpu").Matching(`;main;descend;leaf`).Seconds(), 2.4, 0.35)
		harness.ExpectText(t, r["hotplug.log"], `CPU 1 came online`)
		// It was offline for over 200 ticks, in which nothing ran on it.
		if lost := all.LostSamples(t); lost > 100 {
			t.Errorf("%.0f samples are counted as lost", lost)
		}
	}},
	{"a CPU that fails to go offline", func(t *testing.T, r results) {
		harness.ExpectNear(t, "CPU afterwards", r.profile(t, "rolled-back").By("cpu").Matching(`;main;descend;leaf`).Seconds(), 1, 0.25)
		harness.ExpectText(t, r["rolled-back.log"], `CPU 1 was not sampled`)
	}},
	{"module at another's address", func(t *testing.T, r results) {
		all := r.profile(t, "swapped")
		t.Log(r["addresses"])
		for module, other := range map[string]string{"brd": "twn", "twn": "brd"} {
			user := all.Where("comm", "uses-"+module)
			user.ExpectShare(t, "in "+module, user.Where("module", module).Matching(";"+module+"_"), 0.1)
			user.Matching(";"+other+"_").ExpectNone(t, "named after the other module")
		}
	}},
	{"kptr_restrict", func(t *testing.T, r results) {
		expectExt4(t, r.profile(t, "restricted1"))
		r.profile(t, "restricted2").ExpectMostly(t, `;main;churn_files;[^;]+;\[kernel\]$`, 0.5)
		harness.ExpectText(t, r["restricted2.log"], `kernel frames will have no names.*kptr_restrict`)
	}},
	{"capabilities", func(t *testing.T, r results) {
		expectExt4(t, r.profile(t, "capabilities2").Where("state", ""))
		harness.ExpectText(t, r.refusal(t, "capabilities3"), `perf_event_paranoid is 3.*CAP_SYS_ADMIN`)
		expectExt4(t, r.profile(t, "admin3"))
	}},
	{"PID namespace", func(t *testing.T, r results) {
		all := r.profile(t, "namespace")
		all.Matching(`leaf$`).ExpectMostly(t, `^_start;.*;main;descend;leaf`, 1)
		all.Matching(`seventy$`).ExpectMostly(t, `^_start;.*;main;split;seventy`, 1)
		all.Where("comm", "kernel").ExpectNone(t, "a process outside the namespace")
		all.Filter(func(row harness.Stack) bool { return len(row.Tag("pid")) > 2 }).ExpectNone(t, "PIDs of the outer namespace")
	}},
	{"no BTF", func(t *testing.T, r results) {
		all := r.profile(t, "nobtf")
		all.InUserMode().Matching(`leaf$`).ExpectMostly(t, `^_start;.*;main;(descend;){5}leaf`, 1)
		all.Where("comm", "kernel").ExpectNone(t, "a bystander")
		harness.ExpectText(t, r["nobtf.log"], `no usable BTF`)
		harness.ExpectText(t, r.refusal(t, "nobtf-offcpu"), `--off-cpu needs the kernel's BTF`)
	}},
	{"lowered sample rate", func(t *testing.T, r results) {
		r.profile(t, "throttled")
		harness.ExpectText(t, r["throttled.log"], `throttled sampling`)
		harness.ExpectText(t, r.refusal(t, "toofast"), `199 Hz is above the kernel's limit of 100`)
	}},
	{"lockdown", func(t *testing.T, r results) {
		expectExt4(t, r.profile(t, "integrity"))
		harness.ExpectText(t, r.refusal(t, "confidentiality"), `lockdown mode is confidentiality`)
	}},
}
