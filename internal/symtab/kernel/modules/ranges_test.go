package modules

import (
	"slices"
	"strings"
	"testing"

	"github.com/kprof/kprof/internal/symtab/kernel/kallsyms"
)

func mustParse(t testing.TB, text string) *kallsyms.List {
	t.Helper()
	list, err := kallsyms.Parse(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return list
}

const rangesSymbols = `
ffffffff9b000000 T _text
ffffffff9b000100 t __pfx_a
ffffffff9b000110 t a
ffffffff9b000200 t __pfx_b
ffffffff9b000210 t b
ffffffff9b000300 t core
ffffffff9b001000 T _etext
ffffffff9c000020 D anchor
`

const ranges = `.text 00000000-00000000 = _text
.text 00000100-000001f0 foo
.text 00000200-00000300 foo-vf foo
.data 00000020-00000020 = anchor
.data 00000004-00000008 bar
.bss 00000000-00000000 = not_in_kallsyms
.text 00000400-00000300 backwards
.bss 00000000-00001000 baz
`

func TestRanges(t *testing.T) {
	m, err := ReadRanges(strings.NewReader("$ cat modules.builtin.ranges\r\n"+ranges), mustParse(t, rangesSymbols))
	if err != nil {
		t.Fatal(err)
	}
	for addr, want := range map[uint64]string{
		0x9b0000ff: "", 0x9b000100: "foo", 0x9b0001f0: "", 0x9b0002ff: "foo foo_vf", 0x9b000300: "", 0x9c000004: "bar",
	} {
		if got := strings.Join(m.At(0xffffffff<<32|addr), " "); got != want {
			t.Errorf("%x is in %q, want %q", addr, got, want)
		}
	}
}

func TestRangesRefused(t *testing.T) {
	for text, want := range map[string]string{
		strings.Replace(ranges, "00000200-", "00000240-", 1): "stale",
		strings.Replace(ranges, "00000200-", "00000210-", 1): "stale", // by the length of the padding
		strings.Replace(ranges, "= _text", "= other", 1):     "anchor",
		ranges + ".text 00000300 foo\n":                      "line 9: ",
	} {
		if _, err := ReadRanges(strings.NewReader(text), mustParse(t, rangesSymbols)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q, for\n%s", err, want, text)
		}
	}
}

func TestModulesBuiltin(t *testing.T) {
	paths, err := ReadBuiltin(strings.NewReader("$ cat modules.builtin\r\nkernel/fs/ext4/ext4.ko\r\n\nkernel/lib/crc-ccitt.ko"))
	if want := []string{"fs/ext4/ext4", "lib/crc-ccitt"}; err != nil || !slices.Equal(paths, want) {
		t.Errorf("got %q, %v; want %q", paths, err, want)
	}
	if _, err := ReadBuiltin(strings.NewReader("kernel/a.ko\nwhat\n")); err == nil || !strings.Contains(err.Error(), "line 2") {
		t.Errorf("got %v, want an error at line 2", err)
	}
	descriptions, err := ReadDescriptions(strings.NewReader("foo.file=fs/foo\x00foo.description=A=B\n driver\x00foo.parm=x.description=y\x00"))
	if err != nil || len(descriptions) != 1 || descriptions["foo"] != "A=B driver" {
		t.Errorf("got %q, %v", descriptions, err)
	}
}

func FuzzModulesFiles(f *testing.F) {
	f.Add(ranges)
	f.Add("kernel/fs/ext4/ext4.ko\n")
	f.Add("ext4.description=x\x00")
	list := mustParse(f, rangesSymbols)
	f.Fuzz(func(t *testing.T, text string) {
		if paths, err := ReadBuiltin(strings.NewReader(text)); err == nil && len(paths) == 0 {
			t.Error("no modules and no error")
		}
		if _, err := ReadDescriptions(strings.NewReader(text)); err != nil {
			t.Error(err)
		}
		m, _ := ReadRanges(strings.NewReader(text), list)
		for i, span := range m {
			if span.Start > span.End || i > 0 && m[i-1].End > span.Start {
				t.Fatalf("spans overlap: %x", m)
			}
		}
	})
}
