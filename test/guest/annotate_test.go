//go:build guest

package guest

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/kprof/kprof/test/harness"
)

type annotatedPart struct {
	CodeFrom     string `json:"code_from"`
	NoCode       string `json:"no_code"`
	Instructions []struct {
		Text, Target string
		Calls        int64
	}
}

func (r results) annotated(t *testing.T, name string) annotatedPart {
	t.Helper()
	var listing struct {
		Functions []struct{ Parts []annotatedPart }
	}
	if err := json.Unmarshal([]byte(r["annotate-"+name+".json"]), &listing); err != nil {
		t.Fatalf("%s: %v: %s", name, err, r["annotate-"+name+".log"])
	}
	return listing.Functions[0].Parts[0]
}

// calls returns the targets of the calls below which time was spent. All the rest must have been decoded too.
func (p annotatedPart) calls(t *testing.T) (targets []string) {
	t.Helper()
	for _, in := range p.Instructions {
		if in.Text == "" || strings.HasPrefix(in.Text, ".byte") {
			t.Errorf("an instruction is %q: %s", in.Text, p.NoCode)
		}
		if in.Calls > 0 && (strings.HasPrefix(in.Text, "bl ") || strings.HasPrefix(in.Text, "call ")) {
			targets = append(targets, in.Target)
		}
	}
	if len(targets) == 0 || slices.Contains(targets, "") {
		t.Errorf("the calls that took time go to %q", targets)
	}
	return targets
}

var annotateChecks = []check{
	{"annotates a program and the running kernel", func(t *testing.T, r results) {
		harness.ExpectText(t, strings.Join(r.annotated(t, "program").calls(t), " "), `pwrite`)
		core := r.annotated(t, "core")
		harness.ExpectText(t, core.CodeFrom+" "+strings.Join(core.calls(t), " "), `^the running kernel .*submit_bio_noacct`)
	}},
	{"annotates a module from memory and from its file alike", func(t *testing.T, r results) {
		loaded, file := r.annotated(t, "loaded"), r.annotated(t, "file")
		harness.ExpectText(t, loaded.CodeFrom+" "+file.CodeFrom, `^the running kernel /modules/brd/`)
		if inMemory, inFile := loaded.calls(t), file.calls(t); !slices.Equal(inMemory, inFile) {
			t.Errorf("in memory it calls %q, and in the file %q", inMemory, inFile)
		}
	}},
	{"does not annotate the module that took another's place", func(t *testing.T, r results) {
		replaced := r.annotated(t, "replaced")
		harness.ExpectText(t, replaced.NoCode, `\[brd\] has been unloaded or loaded again`)
		if len(replaced.Instructions) == 0 || replaced.Instructions[0].Text != "" {
			t.Errorf("want offsets alone, got %v", replaced.Instructions)
		}
	}},
}
