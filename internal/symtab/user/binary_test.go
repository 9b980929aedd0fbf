package user

import (
	"bytes"
	"debug/elf"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/internal/objfile/elffile"
)

func assembled(t *testing.T, source string) (*Binary, map[string]elf.Symbol) {
	dir := t.TempDir()
	if err := os.WriteFile(dir+"/a.s", []byte(".text\n"+source), 0o600); err != nil {
		t.Fatal(err)
	}
	testenv.Run(t, "gcc", "-shared", "-nostdlib", "-o", dir+"/a.so", dir+"/a.s")
	file, err := elffile.Open(dir + "/a.so")
	if err != nil {
		t.Fatal(err)
	}
	reference, _ := elf.NewFile(bytes.NewReader(file.Bytes()))
	symbols, _ := reference.Symbols()
	byName := map[string]elf.Symbol{}
	for _, symbol := range symbols {
		byName[symbol.Name] = symbol
	}
	return NewBinary(file, BinaryOptions{Warn: t.Errorf}), byName
}

func TestUserLookupAgreesWithALinearScan(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var source strings.Builder
	for i := range 300 {
		fmt.Fprintf(&source, ".type f%d, @function\nf%[1]d: .skip %d\n.size f%[1]d, .-f%[1]d\n.skip %d\n", i, 1+random.IntN(40), random.IntN(3)*random.IntN(9))
	}
	binary, symbols := assembled(t, source.String())
	for address := symbols["f0"].Value - 4; address < symbols["f299"].Value+60; address++ {
		want := fmt.Sprintf("a.so+%#x", address)
		for name, symbol := range symbols {
			if address-symbol.Value < symbol.Size {
				want = name
			}
		}
		if got := binary.Lookup(address).Name; got != want {
			t.Fatalf("%#x is %s, want %s", address, got, want)
		}
	}
}

func TestAliasesAndSymbolsWithNoSize(t *testing.T) {
	binary, symbols := assembled(t, `
		.globl __libc_malloc; .weak malloc; .type __libc_malloc, @function; .type malloc, @function; .type m, @function
		__libc_malloc: malloc: m: .skip 8
		label: .skip 8
		.size __libc_malloc, 16; .size malloc, 16; .size m, 16
		.type unsized, @function
		unsized: .skip 16
		.type last, @function
		last: .skip 4
	`)
	start := symbols["malloc"].Value
	for offset, want := range map[uint64]string{0: "malloc", 12: "malloc", 31: "unsized", 35: "last", 36: fmt.Sprintf("a.so+%#x", start+36)} {
		if got := binary.Lookup(start + offset).Name; got != want {
			t.Errorf("at +%d: %s, want %s", offset, got, want)
		}
	}
	binary.options.Function = func(uint64) (uint64, uint64, bool) { return start + 24, start + 32, true }
	if got := binary.Lookup(start + 31).Name; got != fmt.Sprintf("a.so+%#x", start+24) {
		t.Errorf("a function after one with no size is named %s", got)
	}
}

func TestJITMap(t *testing.T) {
	const lines = "\ufeff1000 100 old\r\n\n0x0000000000001010 0x20 int java.lang.String.length()\r\nnonsense\n2000\t10\tlast"
	symbols, err := ReadJITMap(strings.NewReader(lines), []uint64{0xfff, 0x1000, 0x102f, 0x1030, 0x200f, 0x2010})
	var got []string
	for _, symbol := range symbols {
		got = append(got, symbol.Name)
	}
	if want := []string{"", "old", "int java.lang.String.length()", "old", "last", ""}; !slices.Equal(got, want) || !strings.Contains(fmt.Sprint(err), "line 4") {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestJITMapHoweverItWasSaved(t *testing.T) {
	const clean = "1000 10 first\n2000 10 second\n"
	wide := "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00"
	for name, lines := range map[string]string{"CR": strings.ReplaceAll(clean, "\n", "\r"), "byte-order mark": "\ufeff" + clean, "UTF-16": wide} {
		symbols, err := ReadJITMap(strings.NewReader(lines), []uint64{0x1000, 0x2000})
		if err != nil || symbols[0].Name != "first" || symbols[1].Name != "second" {
			t.Errorf("%s: got %v, %v", name, symbols, err)
		}
	}
}

func FuzzJITMap(f *testing.F) {
	f.Add([]byte("1000 100 a b\n0x10 0xffffffffffffffff c\n"))
	addresses := []uint64{0, 0x1000, 0x1001, 1 << 63}
	f.Fuzz(func(t *testing.T, data []byte) {
		symbols, _ := ReadJITMap(bytes.NewReader(data), addresses)
		for i, symbol := range symbols {
			if symbol.Name != "" && (addresses[i] < symbol.Start || addresses[i]-symbol.Start >= symbol.Size) {
				t.Errorf("%#x is given %+v", addresses[i], symbol)
			}
		}
	})
}

func FuzzDWARF(f *testing.F) {
	image, err := os.ReadFile("../../unwind/cfi/testdata/amd64.elf")
	if err != nil {
		f.Fatal(err)
	}
	sections := func(image []byte) (*elffile.File, [3][]byte) {
		file, _ := elffile.Parse("fuzz", image)
		return file, [3][]byte{file.Raw(file.Section(".debug_info")), file.Raw(file.Section(".debug_abbrev")), file.Raw(file.Section(".debug_line"))}
	}
	_, seed := sections(image)
	f.Add(seed[0], seed[1], seed[2])
	f.Fuzz(func(t *testing.T, entries, abbreviations, lines []byte) {
		file, into := sections(slices.Clone(image))
		for i, data := range [][]byte{entries, abbreviations, lines} {
			copy(into[i], data)
		}
		binary := NewBinary(file, BinaryOptions{Warn: func(format string, args ...any) {
			if warning := fmt.Sprintf(format, args...); strings.Contains(warning, "runtime error") {
				t.Error(warning)
			}
		}})
		for address := file.Entry - 256; address < file.Entry+768; address += 61 {
			binary.Lookup(address)
		}
		if got := binary.Lookup(file.Entry).Name; got != "_start" {
			t.Errorf("broken DWARF cost the symbol: %s", got)
		}
	})
}

func TestStubOfAnIfunc(t *testing.T) {
	dir := t.TempDir()
	const source = `static int plain(void) { return 0; }
		static void *pick(void) { return plain; }
		int chosen(void) __attribute__((ifunc("pick")));
		int main(void) { return chosen(); }`
	if err := os.WriteFile(dir+"/a.c", []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, flags := range []string{"-pie", "-static", "-Wl,-z,now,-z,ibtplt", "-B/usr/lib/llvm-19/bin -fuse-ld=lld"} {
		testenv.Run(t, "gcc", append(strings.Fields(flags), "-o", dir+"/a", dir+"/a.c")...)
		file, err := elffile.Open(dir + "/a")
		if err != nil {
			t.Fatal(err)
		}
		binary, names := NewBinary(file, BinaryOptions{Warn: t.Errorf}), []string{}
		for _, section := range file.Sections {
			for offset := uint64(0); strings.Contains(section.Name, "plt") && offset < section.Size; offset += 8 {
				names = append(names, binary.Lookup(section.Addr+offset).Name)
			}
		}
		if !slices.Contains(names, "chosen@plt") {
			t.Errorf("with %s the stubs are %q", flags, names)
		}
	}
}
