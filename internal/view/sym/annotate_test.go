package sym

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/symtab/kernel"
	"github.com/kprof/kprof/internal/symtab/kernel/kallsyms"
)

func testKernel(t testing.TB) *kernel.Table {
	path := filepath.Join(t.TempDir(), "kallmodsyms")
	symbols := "ffffffff81000000 T _stext\nffffffff81000100 t one\t[foo]\nffffffff81000200 t two\nffffffff81000300 T _etext\n"
	if err := os.WriteFile(path, []byte(symbols), 0o644); err != nil {
		t.Fatal(err)
	}
	table, err := kernel.Load(kernel.Options{Kallsyms: path})
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func annotate(t *testing.T, table *kernel.Table, trace string) string {
	var out strings.Builder
	if err := Annotate(&out, table, strings.NewReader(trace), t.Logf); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestAnnotateKeepsEveryByteButTheMark(t *testing.T) {
	long := strings.Repeat("x", kallsyms.MaxLineLength) + " one+0x1\n"
	got := annotate(t, testKernel(t), "\ufeffone+0x10/0x100\r\n\xff\n"+long+"two+0x2\rtwo+0x1")
	if want := "one+0x10/0x100  # foo (built-in)\r\n\xff\n" + long + "two+0x2  # vmlinux\rtwo+0x1  # vmlinux"; got != want {
		t.Errorf("got %.200q", got)
	}
}

func TestAnnotateReadsUTF16(t *testing.T) {
	trace, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("one+0x10/0x100\r\n")
	if got := annotate(t, testKernel(t), trace); got != "one+0x10/0x100  # foo (built-in)\r\n" {
		t.Errorf("got %q", got)
	}
}

func FuzzQueries(f *testing.F) {
	for _, seed := range []string{"one", "0xffffffff81000110", " ? one+0x100/0x100 [foo]", "/* <-two+0x2b/0x100 ret=0x0 */\n[<ffffffff81000200>]"} {
		f.Add(seed)
	}
	table, traces := toolOutputs(f)
	for _, trace := range traces {
		f.Add(withoutNotes(trace.Data))
	}
	f.Fuzz(func(t *testing.T, input string) {
		if err := Answer(io.Discard, table, input); err != nil && err.Error() == "" {
			t.Error("an error with no words")
		}
		split := func(text string) []string { return strings.Split(strings.ReplaceAll(text, "\r", "\n"), "\n") }
		decoded, _ := io.ReadAll(text.Decode(strings.NewReader(input)))
		before, after := split(string(decoded)), split(annotate(t, table, input))
		if len(before) != len(after) {
			t.Fatalf("%d lines became %d", len(before), len(after))
		}
		for i, line := range before {
			if !strings.HasPrefix(after[i], line) {
				t.Fatalf("%q became %q", line, after[i])
			}
		}
	})
}
