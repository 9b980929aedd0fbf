//go:build guest

package guest

import (
	"math"
	"regexp"
	"testing"

	"github.com/kprof/kprof/test/harness"
)

var kindChecks = []check{
	{"CPU time", func(t *testing.T, r results) {
		all := r.profile(t, "clock")
		all.Matching(`descend;leaf`).ExpectMostly(t, underMain+`(descend;){25}leaf`, 1)
		// These stacks span pages of any size. A slow guest takes a while to learn how much of them to copy.
		wide := all.Matching(`descend_wide;leaf`)
		wide.ExpectMostly(t, underMain+`(descend_wide;){6}leaf|^\[truncated\];.*descend_wide;leaf`, 1)
		wide.ExpectMostly(t, underMain, 0.4)
		all.Matching(`handler;leaf`).ExpectMostly(t, underMain+`interrupted;.*;handler;leaf`, 1)
		inExt4 := all.Matching(`;_*ext4_\w+(;[^;]+)?$`).Uninterrupted()
		inExt4 = without(inExt4, inExt4.Matching(`(jbd2_|crc32)[^;]*$`))
		inExt4.ExpectLabels(t, 0.9, "module=ext4", "module_kind="+r.kindOf("ext4"))
		inExt4.ExpectMostly(t, underMain+`churn_files;`, 0.95)
		expectInModule(t, all.Where("comm", "kernel"), "brd")
		all.Matching(`;\[kernel\]`).ExpectNone(t, "kernel frames with no name")
	}},
	{"the cache is filled", func(t *testing.T, r results) {
		harness.ExpectText(t, r["cached"], `^kernel\.kprof-cache\nlayout\.kprof-cache\n$`)
	}},
	{"known counts", func(t *testing.T, r results) {
		p := r.profile(t, "counts")
		p.ExpectKnownCounts(t, 1000, r.pageSize(t), 0.01)
		p.ExpectKnownCalls(t, 1000, 0.01)
		// Linux 5.10 does not pass the cache, and for kmalloc none does.
		objects := p.Having("alloc_objects").Matching(`;open_files;`)
		objects.ExpectShare(t, "with a cache", without(objects, objects.Where("slab", "")), 0.99)
		// Each nap is one switch, or more if it is preempted. The two events count them independently.
		naps := p.Matching(underMain + `nap;.*do_nanosleep;`)
		if counted, traced := naps.By("context-switches").Total(), naps.By("sched_switch").Total(); counted < 27 || math.Abs(counted-traced) > 1 {
			t.Errorf("30 naps have %.0f context switches and %.0f sched_switch events", counted, traced)
		}
	}},
	{"newer events", func(t *testing.T, r results) {
		// Neither has a count that the workloads fix.
		for _, event := range []string{"cgroup-switch(es)?", "lock:contention_begin events?"} {
			if recorded := regexp.MustCompile(" " + event + ", from ").MatchString(r["counts.log"]); recorded == r.isOldest() {
				t.Errorf("%s recorded: %v, in:\n%s", event, recorded, r["counts.log"])
			}
		}
	}},
	{"waits and their wakers", func(t *testing.T, r results) {
		waits := r.profile(t, "why").By("waits").Where("state", "sleeping").Matching(underMain + `await_bell;`)
		waits.ExpectMostly(t, `;__schedule;\[woken by\];[^[]*;ring_bell;.*pipe_write`, 0.9)
	}},
	{"a kworker's cause", func(t *testing.T, r results) { expectDelayedWork(t, r.profile(t, "why")) }},
	{"a lock", func(t *testing.T, r results) {
		waits := r.profile(t, "why").Having("lock_wait").Matching(`;map_and_unmap;.*;(vm_mmap_pgoff|__vm_munmap)(;\[held by\]|$)`)
		if r.isOldest() {
			waits.ExpectLabels(t, 1, "lock=", "lock_source=stack")
		} else {
			waits.ExpectLabels(t, 0.9, "lock=mmap_lock")
		}
	}},
	{"chosen threads and users", func(t *testing.T, r results) {
		all := r.profile(t, "chosen")
		all.ExpectMostly(t, `;changer;as_user`, 0.8)
		all.Matching(`;(as_root|bystander|sleeper)(;|$)`).ExpectNone(t, "of another thread or user")
	}},
	{"cycles, where there is a PMU", func(t *testing.T, r results) {
		if r["machine"] == "aarch64\n" {
			r.profile(t, "pmu").InUserMode().ExpectMostly(t, underMain+`(descend;){5}leaf`, 0.9)
		} else {
			harness.ExpectText(t, r.refusal(t, "pmu"), `no PMU that can sample cycles.*; use -e cpu-clock`)
		}
	}},
	{"events that the kernel lacks", func(t *testing.T, r results) {
		harness.ExpectText(t, r.refusal(t, "no-pmu-event"), `no PMU that can sample cache-misses.*; use -e cpu-clock`)
		if r.isOldest() {
			harness.ExpectText(t, r.refusal(t, "no-counter"), `does not count cgroup-switches; it needs Linux 5.13`)
			// kprof cannot tell this from a misspelling, which has another status.
			harness.ExpectText(t, r["no-tracepoint.status"]+r["no-tracepoint.log"], `^2\nkprof: .*no tracepoint lock:contention_begin;.* needs Linux 5.19`)
		}
	}},
}

// expectInModule checks the samples of the workload "kernel device", on a RAM disk whose driver is a loadable module.
func expectInModule(t *testing.T, all harness.Stacks, module string) {
	t.Helper()
	inModule := all.Matching(`;write_device;.*;` + module + `_`).Uninterrupted()
	inModule.ExpectLabels(t, 0.95, "module="+module, "module_kind=loadable")
	inModule.ExpectMostly(t, underMain+`write_device;`, 0.95)
	// The driver calls memcpy, which makes no frame on arm64.
	all.Matching(`;write_device;.*;_*submit_bio\w*;\w*memcpy\w*$`).ExpectNone(t, "copies that lack the driver's frame")
	inModule.Matching(`;`+module+`_\w+;(.*;)?_*submit_bio(_noacct\w*)?(;|$)`).ExpectNone(t, "callers of the driver that lie beneath it")
}
