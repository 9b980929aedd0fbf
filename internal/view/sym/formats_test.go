package sym

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/kprof/kprof/internal/symtab/kernel"
)

// toolOutputs returns a kernel, and traces of it as they should be annotated.
func toolOutputs(t testing.TB) (*kernel.Table, []txtar.File) {
	archive, err := txtar.ParseFile("testdata/tools.txtar")
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "kallmodsyms")
	if err := os.WriteFile(path, archive.Comment, 0o644); err != nil {
		t.Fatal(err)
	}
	table, err := kernel.Load(kernel.Options{Kallsyms: path})
	if err != nil {
		t.Fatal(err)
	}
	return table, archive.Files
}

func withoutNotes(trace []byte) string {
	return regexp.MustCompile(`  # .*`).ReplaceAllString(string(trace), "")
}

func TestEachToolsFrames(t *testing.T) {
	table, traces := toolOutputs(t)
	for _, trace := range traces {
		for _, ending := range []string{"\n", "\r\n", "\r"} {
			saved := strings.NewReplacer("\n", ending)
			got := strings.Split(annotate(t, table, saved.Replace(withoutNotes(trace.Data))), ending)
			for i, want := range strings.Split(string(trace.Data), "\n") {
				if got[i] != want {
					t.Errorf("%s, ending in %q:\n got %s\nwant %s", trace.Name, ending, got[i], want)
				}
			}
		}
	}
}

func TestLongInputsAreAnnotatedThroughout(t *testing.T) {
	table, _ := toolOutputs(t)
	for line, count := range map[string]int{"sync_file+0x10/0x100\r": 5000, " sync_file+16\n": maxHeldLines + 10} {
		if got := strings.Count(annotate(t, table, strings.Repeat(line, count)), "# fs"); got != count {
			t.Errorf("%d of %d lines %q have a note", got, count, line)
		}
	}
}

func TestDoubtfulFramesAreCounted(t *testing.T) {
	table, _ := toolOutputs(t)
	for trace, want := range map[string]string{
		"@[\n    crc32_le+18\n]: 1\n":                    "no note for 1 ",
		"@[\n    crc32_le+18\n    strlen+4\n]: 1\n":      "2 of the frames are taken for the kernel's",
		"  crc32_le\n  strlen\n  -   app (12)\n":         "2 of the frames are taken for the kernel's",
		"@[\n    commit+18\n    do_syscall_64+4\n]: 1\n": "",
		"commit+32\nsync_file+42\n":                      "",
	} {
		var warnings string
		warn := func(format string, args ...any) { warnings += fmt.Sprintf(format, args...) + "\n" }
		if err := Annotate(io.Discard, table, strings.NewReader(trace), warn); err != nil {
			t.Fatal(err)
		}
		if !strings.HasPrefix(warnings, want) || strings.Count(warnings, "\n") != min(len(want), 1) {
			t.Errorf("%q: the warnings are %q, want %q", trace, warnings, want)
		}
	}
}

func BenchmarkAnnotate(b *testing.B) {
	table, traces := toolOutputs(b)
	var all string
	for _, trace := range traces {
		all += withoutNotes(trace.Data)
	}
	b.SetBytes(int64(len(all)))
	for b.Loop() {
		if err := Annotate(io.Discard, table, strings.NewReader(all), func(string, ...any) {}); err != nil {
			b.Fatal(err)
		}
	}
}
