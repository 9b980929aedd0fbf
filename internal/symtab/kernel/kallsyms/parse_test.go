package kallsyms

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
)

func mustParse(t *testing.T, text string) *List {
	t.Helper()
	list, err := Parse(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return list
}

func dump(l *List) (lines []string) {
	owners := []string{"core", "built-in", "loadable", "bpf", "generated"}
	for _, s := range l.Symbols {
		lines = append(lines, fmt.Sprintf("%x %x %c %s %v %s", s.Addr&0xffffffff, s.Size, s.Type, s.Name, l.Tags[s.Tag].Names, owners[l.Owner(&s)]))
	}
	return lines
}

func TestDialects(t *testing.T) {
	for name, c := range map[string]struct {
		text string
		want []string
	}{
		"UEK, with sizes that look like types": {`
ffffffff81000000 0 T _stext
ffffffff81000100 b t one	[foo_vf] [foo]
ffffffff81000200 d t b
ffffffff81000300 10 t
ffffffff81001000 0 T _etext
ffffffffc0000000 40 t two	[bar]
ffffffffc0100000 40 t bpf_prog_0123456789abcdef_x`, []string{
			"81000000 0 T _stext [] core", "81000100 b t one [foo foo_vf] built-in", "81000200 d t b [] core",
			"81000300 10 t  [] core", "81001000 0 T _etext [] core", "c0000000 40 t two [bar] loadable",
			"c0100000 0 t bpf_prog_0123456789abcdef_x [bpf] bpf",
		}},
		"postings, with object files": {`
ffffffff81000000 T _stext
ffffffff81000100 t one	[foo-bar] {a/one.o}
ffffffff81000200 t two	{a/two.o}
ffffffff81001000 T _etext
ffffffff82000000 b t
ffffffff83000000 T _sinittext
ffffffff83000010 t init	[baz]
ffffffff83001000 T _einittext
ffffffffc0000000 t ftrace_trampoline	[__builtin__ftrace]`, []string{
			"81000000 0 T _stext [] core", "81000100 0 t one [foo_bar] built-in", "81000200 0 t two [] core",
			"81001000 0 T _etext [] core", "82000000 0 b t [] core", "83000000 0 T _sinittext [] core",
			"83000010 0 t init [baz] built-in", "83001000 0 T _einittext [] core",
			"c0000000 0 t ftrace_trampoline [__builtin__ftrace] generated",
		}},
		"nm, with a per-CPU symbol at zero": {`
                 w undefined
0000000000000000 D percpu
ffffffff81000000 T _stext`, []string{"0 0 D percpu [] core", "81000000 0 T _stext [] core"}},
	} {
		if diff := cmp.Diff(c.want, dump(mustParse(t, c.text))); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

const clean = `ffffffff81000000 T _stext
ffffffff81000000 T _text
ffffffff81000100 T memcpy
ffffffff81000100 T __memcpy
ffffffff81000200 t one	[a] [b]
ffffffff81001000 T _etext
ffffffffc0000000 t two	[c]
`

func TestSavedAndPastedCopies(t *testing.T) {
	shuffled := slices.Collect(strings.Lines(clean))
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
	var wide []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + clean)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	want := dump(mustParse(t, clean))
	for name, text := range map[string]string{
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(clean, "\n", "\r"),
		"byte-order mark":  "\ufeff" + clean,
		"UTF-16":           string(wide),
		"spaces":           strings.ReplaceAll(clean, "\t", "    "),
		"no-break spaces":  strings.ReplaceAll(clean, " ", "\u00a0"),
		"blank, indented":  strings.ReplaceAll(clean, "\n", " \n\n  "),
		"prompts":          "root@db:~# cat /proc/kallsyms\n[sudo] password for a:\n" + clean + "root@db:~# ",
		"container prompt": "0123456789ab:/# cat /proc/kallsyms\n" + clean,
		"short prompt":     "db $ cat\n" + clean,
		"unsorted":         strings.Join(shuffled, ""),
		"no last newline":  strings.TrimSpace(clean),
		"0x and capitals":  strings.ReplaceAll(clean, "ffffffff", "0xFFFFFFFF"),
	} {
		if diff := cmp.Diff(want, dump(mustParse(t, text))); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestBadInput(t *testing.T) {
	for text, want := range map[string]string{
		"":                                           "no symbols",
		"some prose\nand more\n":                     "no symbols",
		"\x7fELF\x02":                                "--vmlinux",
		"\xfd7zXZ":                                   "unpack it",
		clean + "ffffffff8100zz00 T x\n":             "line 8: ",
		clean + "ffffffff81000300 T a b c d\n":       "line 8: ",
		clean + "ffffffff81000300 t a [open\n":       "line 8: ",
		clean + "\n--More--\n" + clean:               "line 9: ",
		"ffffffff81000000\n" + clean:                 "line 1: ",
		clean + strings.Repeat("x", 2*MaxLineLength): "line 8: longer",
	} {
		if _, err := Parse(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%.40q...) = %v, want an error with %q", text[max(0, len(text)-40):], err, want)
		}
	}
	for _, text := range []string{"0000000000000000 T _stext\n0000000000001000 A size\n", "          (null) T _stext\n"} {
		if _, err := Parse(strings.NewReader(text)); !errors.Is(err, ErrHiddenAddresses) {
			t.Errorf("Parse(%q) = %v, want hidden addresses", text, err)
		}
	}
}

func TestSizeLimit(t *testing.T) {
	lines, err := NewLines(strings.NewReader(strings.Repeat("line\n", 1<<20)), 1<<20)
	if err != nil {
		t.Fatal(err)
	}
	for lines.Next() {
	}
	if err := lines.Err(); err == nil || !strings.Contains(err.Error(), "larger than 1 MiB") {
		t.Errorf("Err() = %v, want the limit", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(clean)
	f.Add(layout)
	f.Add("ffffffff81000000 b t a\t[x] {y.o}\r\nffffffffffffffff ffffffff T z\n")
	f.Fuzz(func(t *testing.T, text string) {
		list, err := Parse(strings.NewReader(text))
		if err != nil {
			return
		}
		image, others := list.Functions()
		for _, table := range []Table{image, others} {
			for i, f := range table {
				if f.From > f.Addr || f.Addr > f.End || i > 0 && table[i-1].End > f.From {
					t.Fatalf("%s at %x, %x-%x is out of order", f.Name, f.From, f.Addr, f.End)
				}
				if f.Addr < f.End && table.Find(f.Addr) != &table[i] {
					t.Fatalf("%s is not found at its own address", f.Name)
				}
			}
		}
	})
}
