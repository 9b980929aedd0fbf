package debuginfo

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/symtab/kernel/kallsyms"
)

const loadedAt = 0xffffffffc0001000

// compileModule makes an object file with one function, on line 2 of a file that is not in the kernel's tree.
func compileModule(t testing.TB) []byte {
	source, object := filepath.Join(t.TempDir(), "mine.c"), filepath.Join(t.TempDir(), "mine.ko")
	if err := os.WriteFile(source, []byte("int sink;\nvoid work(void) { sink++; }\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	testenv.Run(t, "gcc", "-g", "-O2", "-c", source, "-o", object)
	data, err := os.ReadFile(object)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func openModule(data []byte, function string) (*Source, error) {
	file, err := elffile.Parse("mine.ko", data)
	if err != nil {
		return nil, err
	}
	return OpenModule(file, kallsyms.Table{{Symbol: &kallsyms.Symbol{Name: function, Addr: loadedAt}}})
}

func TestModuleFromOutsideTheTree(t *testing.T) {
	data := compileModule(t)
	source, err := openModule(data, "work")
	if err != nil {
		t.Fatal(err)
	}
	lines, err := source.Lines(loadedAt)
	if err != nil || len(lines) != 1 || lines[0].Function != "work" || lines[0].Line != 2 || !filepath.IsAbs(lines[0].File) {
		t.Errorf("got %v, %v", lines, err)
	}
	if _, err := openModule(data, "other"); err == nil {
		t.Error("took a file that lacks the module's function")
	}
}

func FuzzOpenModule(f *testing.F) {
	f.Add(compileModule(f))
	f.Fuzz(func(t *testing.T, data []byte) {
		if source, err := openModule(data, "work"); err == nil {
			if lines, err := source.Lines(loadedAt); err != nil && lines != nil {
				t.Errorf("both %v and %v", lines, err)
			}
		}
	})
}
