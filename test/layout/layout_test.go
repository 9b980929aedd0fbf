// Package layout checks the shape of the tree that docs/architecture.md describes.
package layout

import (
	"slices"
	"strings"
	"testing"

	"github.com/kprof/kprof/internal/base/testenv"
)

const internal = "github.com/kprof/kprof/internal/"

// A stage may import only those before it.
var stages = strings.Fields("base schema objfile unwind sampler process runtimes symtab pprofout resolve recorder formats view serve doctor")

func stageOf(path string) int {
	stage, _, _ := strings.Cut(strings.TrimPrefix(path, internal), "/")
	return slices.Index(stages, stage)
}

func TestImportsRunOneWayAndPackagesHaveComments(t *testing.T) {
	listing := testenv.Run(t, "go", "list", "-f", `{{.ImportPath}} {{len .Doc}} {{join .Imports " "}}`, internal+"...")
	for line := range strings.Lines(listing) {
		fields := strings.Fields(line)
		name, commentLength, imports := fields[0], fields[1], fields[2:]
		if commentLength == "0" || stageOf(name) < 0 {
			t.Errorf("%s has no comment, or is in no stage", name)
		}
		for _, imported := range imports {
			if strings.HasPrefix(imported, internal) && stageOf(imported) > stageOf(name) {
				t.Errorf("%s imports %s, of a later stage", name, imported)
			}
			if name == internal+"unwind" && strings.HasSuffix(imported, "elffile") {
				t.Error("the walker reads files")
			}
		}
	}
}
