//go:build guest

package guest

import (
	"regexp"
	"strings"
	"testing"

	"github.com/kprof/kprof/test/harness"
)

var basicChecks = []check{
	{"built-in module", func(t *testing.T, r results) { expectExt4(t, r.profile(t, "ext4")) }},
	{"module loaded during the run", func(t *testing.T, r results) {
		inModule := r.profile(t, "loaded").Where("comm", "kernel").Matching(`;brd_`)
		inModule.ExpectShare(t, "charged to brd", inModule.Where("module", "brd").Where("module_kind", "loadable"), 0.8)
		inModule.ExpectMostly(t, `^_start;.*;main;write_device;`, 0.95)
	}},
	{"user stacks", func(t *testing.T, r results) {
		all := r.profile(t, "stacks")
		// The shell has neither tables nor frame pointers on arm64. A young Go process is cut at morestack.
		inC, inGo := all.Where("comm", "cpu"), all.Where("comm", "gowork")
		inC.ExpectShare(t, "complete in C", inC.Complete(), 0.98)
		inGo = without(inGo, inGo.Matching(`^\[truncated\];runtime\.morestack;`))
		inGo.ExpectShare(t, "complete in Go", inGo.Complete(), 0.95)
		all.Matching(`descend;leaf`).ExpectMostly(t, `^_start;.*;main;(descend;){25}leaf`, 1)
		all.Matching(`handler;leaf`).ExpectMostly(t, `^_start;.*;main;interrupted;.*;handler;leaf`, 1)
		all.Matching(`clock_gettime`).Matching(`tell_time`).ExpectMostly(t, `^_start;.*;main;tell_time;`, 1)
		all.Matching(`main.frameless`).ExpectMostly(t, `^runtime.goexit;runtime.main;main.main;main.compute;main.frameless`, 0.95)
		// An emulated CPU is often paused, so these losses are true.
		paused := regexp.MustCompile(`lost because (the timer was late|taking one took longer)`)
		for line := range strings.Lines(r["stacks.log"]) {
			if strings.Contains(line, "warning") && !paused.MatchString(line) {
				t.Errorf("unexpected warning: %s", line)
			}
		}
	}},
	{"waits", func(t *testing.T, r results) {
		waits := r.profile(t, "waits").By("off_cpu")
		harness.ExpectNear(t, "long sleeps", waits.Matching(`^_start;.*;main;long_sleeps;.*;__schedule$`).Seconds(), 1.5, 0.1)
		hung := waits.Matching(`^_start;.*;main;hang;.*sys_(pause|ppoll)`).Where("state", "sleeping")
		harness.ExpectNear(t, "the wait that began before", hung.Seconds(), float64(waits.Profile.DurationNanos)/1e9, 0.1)
	}},
	{"doctor", func(t *testing.T, r results) { harness.ExpectText(t, r["doctor"], `(?m)^ok +ring buffer`) }},
}

func expectExt4(t *testing.T, all harness.Stacks) {
	t.Helper()
	inExt4 := all.Matching(`;ext4_\w+$`)
	inExt4.ExpectShare(t, "charged to ext4", inExt4.Where("module", "ext4").Where("module_kind", "builtin"), 0.95)
	inExt4.ExpectMostly(t, `^_start;.*;main;churn_files;`, 0.95)
}
