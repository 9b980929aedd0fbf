package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/base/outfile"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

// go tool pprof negates the base and adds it. With -diff_base it labels the base's rows, and with -base they cancel the others.
func TestPprofsDifferencesOpen(t *testing.T) {
	type change struct{ Old, New float64 }
	for flag, want := range map[string]change{"-diff_base": {5e8, 8e8}, "-base": {2e8, 5e8}} {
		base := stackstest.Profile(stackstest.Stack("main grew", 30), stackstest.Stack("main gone", 20))
		if flag == "-diff_base" {
			base.SetLabel("pprof::base", []string{"true"})
		}
		base.Scale(-1)
		difference, err := profile.Merge([]*profile.Profile{stackstest.Profile(stackstest.Stack("main grew", 80)), base})
		if err != nil {
			t.Fatal(err)
		}
		path := filepath.Join(t.TempDir(), "difference.pb.gz")
		if err := outfile.Write(path, difference.Write); err != nil {
			t.Fatal(err)
		}

		if got := viewJSON[struct{ Total float64 }](t, "report", path).Total; got != want.New {
			t.Errorf("%s: report has a total of %v, want %v", flag, got, want.New)
		}
		if got := viewJSON[struct{ Total change }](t, "diff", path).Total; got != want {
			t.Errorf("%s: diff has the totals %v, want %v", flag, got, want)
		}
		const warning = "negative values were left out"
		if report, diff := runView(t, "report", path), runView(t, "diff", path); !strings.Contains(report, warning) || strings.Contains(diff, warning) {
			t.Errorf("%s: only the first of these leaves something out:\n%s%s", flag, report, diff)
		}
	}
}
