//go:build guest

package guest

import (
	"strings"
	"testing"

	"github.com/kprof/kprof/test/harness"
)

// Each kernel runs the basics. The oldest and the newest, which differ most, also run the rest.
func TestKernels(t *testing.T) {
	for _, k := range kernels {
		t.Run(k.name, func(t *testing.T) {
			t.Parallel()
			scripts, checks := []string{"1-basics"}, basicChecks
			if k.name == "5.10" || k.name == "newest" {
				scripts, checks = append(scripts, "2-filesystems", "3-faults"), append(checks, furtherChecks...)
			}
			files := k.boot(t, scripts...)
			for _, c := range checks {
				t.Run(c.name, func(t *testing.T) { c.run(t, files) })
			}
		})
	}
}

type check struct {
	name string
	run  func(*testing.T, results)
}

var basicChecks = []check{
	{"built-in module", func(t *testing.T, r results) { expectExt4(t, r.profile(t, "ext4")) }},
	{"module loaded during the run", func(t *testing.T, r results) {
		inModule := r.profile(t, "loaded").Where("comm", "kernel").Matching(`;brd_`)
		inModule.ExpectShare(t, "charged to brd", inModule.Where("module", "brd").Where("module_kind", "loadable"), 0.8)
		inModule.ExpectMostly(t, `^_start;.*;main;write_device;`, 0.95)
	}},
	{"user stacks", func(t *testing.T, r results) {
		all := r.profile(t, "stacks")
		all.ExpectShare(t, "whole", all.Whole(), 0.9)
		all.Matching(`descend;leaf`).ExpectMostly(t, `^_start;.*;main;(descend;){25}leaf`, 1)
		all.Matching(`handler;leaf`).ExpectMostly(t, `^_start;.*;main;interrupted;.*;handler;leaf`, 1)
		all.Matching(`clock_gettime`).Matching(`tell_time`).ExpectMostly(t, `^_start;.*;main;tell_time;`, 1)
		all.Matching(`main.frameless`).ExpectMostly(t, `^runtime.goexit;runtime.main;main.main;main.compute;main.frameless`, 0.95)
		if strings.Contains(r["stacks.log"], "warning") {
			t.Errorf("unexpected warning")
		}
	}},
	{"waits", func(t *testing.T, r results) {
		waits := r.profile(t, "waits").By("off_cpu")
		harness.ExpectNear(t, "long sleeps", waits.Matching(`^_start;.*;main;long_sleeps;.*;__schedule$`).Seconds(), 1.5, 0.1)
		hung := waits.Matching(`^_start;.*;main;hang;.*sys_(pause|ppoll)`).Where("state", "sleeping")
		harness.ExpectNear(t, "the wait that began before", hung.Seconds(), float64(waits.Profile.DurationNanos)/1e9, 0.1)
	}},
	{"doctor", func(t *testing.T, r results) { harness.ExpectText(t, r["doctor"], `(?m)^ok +ring buffer`) }},
	{"kernel is unharmed", func(t *testing.T, r results) {
		if complaints, ok := r["complaints"]; !ok || complaints != "" {
			t.Errorf("the kernel's log: %q", complaints)
		}
	}},
}

func expectExt4(t *testing.T, all harness.Stacks) {
	t.Helper()
	inExt4 := all.Matching(`;ext4_\w+$`)
	inExt4.ExpectShare(t, "charged to ext4", inExt4.Where("module", "ext4").Where("module_kind", "builtin"), 0.95)
	inExt4.ExpectMostly(t, `^_start;.*;main;churn_files;`, 0.95)
}

var furtherChecks = []check{
	{"btrfs and overlayfs", func(t *testing.T, r results) {
		for _, comm := range []string{"on-btrfs", "on-overlay"} {
			r.profile(t, "filesystems").Where("comm", comm).InUserMode().ExpectMostly(t, `^_start;`, 0.97)
		}
	}},
	{"CPU hotplug", func(t *testing.T, r results) {
		all := r.profile(t, "hotplug")
		all.Matching(`seventy|thirty`).ExpectMostly(t, `;main;split;`, 1)
		harness.ExpectNear(t, "CPU after it came back", all.By("cpu").Matching(`;main;descend;leaf`).Seconds(), 2.7, 0.25)
		harness.ExpectText(t, r["hotplug.log"], `CPU 1 came online`)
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
