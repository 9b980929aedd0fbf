package stacks_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
	"github.com/kprof/kprof/internal/view/wording"
)

// warningsOf adds up a profile for each text, whose lines are its comments.
func warningsOf(t *testing.T, files ...string) []string {
	var profiles []*profile.Profile
	for _, comments := range files {
		p := stackstest.Profile()
		p.Comments = strings.Split(comments, "\n")
		profiles = append(profiles, p)
	}
	return wording.Warnings(&stackstest.Sum(t, profiles...).About)
}

func TestEachWarningOnce(t *testing.T) {
	const (
		behind = " samples were lost because kprof fell behind, so totals are too low; use a lower -F"
		late   = " samples were lost because the timer was late"
		waits  = " of off-CPU time was lost because kprof fell behind; record fewer processes"
	)
	for name, test := range map[string]struct{ files, want []string }{
		"a loss and its cause": {[]string{"lost samples: 7\nwarning: 7" + behind}, []string{"7" + behind}},
		"causes add up apart": {
			[]string{"lost samples: 905\nwarning: 900" + behind + "\nwarning: 5" + late, "lost samples: 900\nwarning: 900" + behind},
			[]string{"1,800" + behind, "5" + late},
		},
		"other advice for one cause": {
			[]string{"lost samples: 1\nwarning: 1" + behind, "lost samples: 2\nwarning: 2 samples were lost because kprof fell behind; wait"},
			[]string{"3" + behind},
		},
		"a loss with no cause": {
			[]string{"lost samples: 10\nwarning: 7" + late, "lost samples: 2"}, []string{"7" + late, "5 samples were lost"},
		},
		"a warning with no count": {[]string{"warning: 7" + late}, []string{"7" + late}},
		"windows that repeat the warning of the one before": {
			[]string{
				"lost samples: 123\nwarning: 123" + behind,
				"lost samples: 50\nwarning: 123" + behind + "\nwarning: 50" + behind,
				"lost samples: 0\nwarning: 50" + behind,
			},
			[]string{"173" + behind},
		},
		"off-CPU time, which a warning rounds": {
			[]string{"lost off-cpu time: 1.0004ms\nwarning: 1ms" + waits, "lost off-cpu time: 1.9996ms\nwarning: 2ms" + waits, "lost off-cpu time: 1s"},
			[]string{"3ms" + waits, "1s of off-CPU time was lost"},
		},
		"other warnings": {[]string{"warning: a\nwarning: many" + late, "warning: a"}, []string{"a", "many" + late}},
		"damaged counts": {
			[]string{"lost samples: -4", "lost samples: 9223372036854775807", "lost samples: 9"},
			[]string{"9,223,372,036,854,775,807 samples were lost"},
		},
	} {
		t.Run(name, func(t *testing.T) { expect(t, warningsOf(t, test.files...), test.want) })
	}
}

func TestWarningsLeftOutAreCounted(t *testing.T) {
	var files []string
	for i := range stacks.MaxWarnings + 3 {
		files = append(files, fmt.Sprint("warning: number ", i))
	}
	got := warningsOf(t, slices.Concat(files, files, []string{"lost samples: 2\nwarning: 2 samples were lost because of rain"})...)
	if len(got) != stacks.MaxWarnings+2 || got[0] != "2 samples were lost because of rain" || !strings.HasPrefix(got[len(got)-1], "3 more warnings are left out") {
		t.Errorf("got %q", got)
	}
}
