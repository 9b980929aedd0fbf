//go:build guest

package guest

import (
	"testing"

	"github.com/kprof/kprof/test/harness"
)

var cacheChecks = []check{
	{"a run from the cache", func(t *testing.T, r results) {
		t.Log(r["addresses"])
		expectCacheUsed(t, r, "filling", "from-cache")
		all := r.profile(t, "from-cache")
		for module, other := range map[string]string{"brd": "twn", "twn": "brd"} {
			user := all.Where("comm", "uses-"+module)
			expectInModule(t, user, module)
			user.Matching(";"+other+"_").ExpectNone(t, "named after the other module")
		}
		traced := all.Where("comm", "traced")
		traced.ExpectShare(t, "in the older BPF program", traced.Matching(`;bpf_prog_\w+_busy$`).Where("module_kind", "bpf"), 0.5)
	}},
	{"modules that changed between runs", func(t *testing.T, r results) {
		for _, name := range []string{"replaced", "reloaded"} {
			all := r.profile(t, name)
			expectInModule(t, all, "twn")
			all.Matching(`;(brd_|dummy_|\[kernel\])`).ExpectNone(t, name+": frames with a stale name or none")
		}
	}},
	{"the cache hides what the kernel hides", func(t *testing.T, r results) {
		hidden := r.profile(t, "hidden")
		hidden.ExpectMostly(t, `;write_device;[^;]+;\[kernel\]$`, 0.5)
		hidden.Matching(`twn_|vfs_|sys_`).ExpectNone(t, "kernel frames with names")
		harness.ExpectText(t, r["hidden.log"], `kernel frames will have no names.*kptr_restrict`)
		expectCacheUsed(t, r, "reloaded", "shown-again")
		expectInModule(t, r.profile(t, "shown-again"), "twn")
	}},
}

// expectCacheUsed checks that the file which one recording wrote outlasted another.
func expectCacheUsed(t *testing.T, r results, writer, reader string) {
	t.Helper()
	if before, after := r[writer+".cache"], r[reader+".cache"]; before == "" || after != before {
		t.Errorf("the cache was %q after recording %s, and %q after %s", before, writer, after, reader)
	}
}

const walkerScript = "walker"

var walkerChecks = []check{
	{"Python's walker is loaded late", func(t *testing.T, r results) {
		if before, after := r["links-before"], r["links-after"]; before == "" || after == before {
			t.Errorf("the clock's links had %q, and then %q", before, after)
		}
		all := r.profile(t, "late")
		all.Matching(`;spin(;|$)`).ExpectMostly(t, `^_start;.*;<module>;.*;through_c(;[^;]+){3,};größe;spin(;|$)`, 0.95)
		// Each CPU's clock still has a program.
		afterwards := all.Where("comm", "afterwards")
		afterwards.ExpectMostly(t, `;main;descend;leaf`, 0.25)
		afterwards.ExpectMostly(t, `;main;descend;descend;leaf`, 0.25)
	}},
}
