package kallsyms

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

const layout = `
ffffffff81000000 T _stext
ffffffff81000000 T startup
ffffffff81000100 T __pfx_padded
ffffffff81000110 T padded
ffffffff81000140 t $x
ffffffff81000150 t .Llocal
ffffffff81000200 T __ia32_sys_getpid
ffffffff81000200 T __x64_sys_getpid
ffffffff81000300 W weak
ffffffff81000300 T __strong
ffffffff81000400 t __hole_symbol_00001
ffffffff81000500 T __stop_tty
ffffffff81000600 W __pfx_overridden
ffffffff81000620 T last_in_section
ffffffff81000700 T __sched_text_end
ffffffff81000800 T __x86_last
ffffffff81000800 T __pi___x86_last
ffffffff81000900 T _etext
ffffffff82000000 D data
ffffffffc0000000 t first	[mod]
ffffffffc0003000 t second	[mod]
ffffffffc0100000 d variable	[mod]
`

func TestFind(t *testing.T) {
	image, others := mustParse(t, layout).Functions()
	all := append(image, others...)
	for addr, want := range map[uint64]string{
		0x80ffffff: "", 0x81000000: "startup", 0x810000ff: "startup",
		0x81000100: "padded", 0x81000160: "padded",
		0x81000200: "__x64_sys_getpid", 0x81000300: "__strong",
		0x81000400: "", 0x81000500: "__stop_tty", 0x81000610: "", 0x81000700: "",
		0x810008ff: "__x86_last", 0x81000900: "", 0x82000000: "",
		0xc0002fff: "first", 0xc0003fff: "second", 0xc0004000: "",
	} {
		got := ""
		if f := all.Find(0xffffffff<<32 | addr); f != nil {
			got = f.Name
		}
		if got != want {
			t.Errorf("%x is in %q, want %q", addr, got, want)
		}
	}
}

func TestFindAgreesWithLinearScan(t *testing.T) {
	type function struct {
		name      string
		from, end uint64
	}
	const base = 0xffffffff81000000
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		var functions []function
		lines, addr := []string{fmt.Sprintf("%x 0 T _stext", uint64(base))}, uint64(base)
		for i := range 40 {
			f := function{name: fmt.Sprint("f", i), from: addr}
			if random.IntN(2) == 0 {
				lines, addr = append(lines, fmt.Sprintf("%x 10 t __pfx_%s", addr, f.name)), addr+16
			}
			length := 1 + random.Uint64N(60)
			size := random.Uint64N(length + 1) // zero is unknown
			lines = append(lines, fmt.Sprintf("%x %x t %s", addr, size, f.name))
			f.end = addr + size
			if size == 0 {
				f.end = addr + length
			}
			functions, addr = append(functions, f), addr+length
			if random.IntN(5) == 0 {
				lines, addr = append(lines, fmt.Sprintf("%x 0 t __hole_symbol_%d", addr, i)), addr+8
			}
		}
		lines = append(lines, fmt.Sprintf("%x 0 T _etext", addr))
		random.Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
		table, _ := mustParse(t, strings.Join(lines, "\n")).Functions()
		for at := uint64(base - 4); at < addr+4; at++ {
			var got, want string
			for _, f := range functions {
				if f.from <= at && at < f.end {
					want = f.name
				}
			}
			if f := table.Find(at); f != nil {
				got = f.Name
			}
			if got != want {
				t.Fatalf("seed %d: %x is in %q, want %q", seed, at, got, want)
			}
		}
	}
}

func TestRebase(t *testing.T) {
	live := mustParse(t, strings.ReplaceAll(layout, "ffffffff8", "ffffffff9"))
	saved := mustParse(t, layout)
	if err := saved.Rebase(live); err != nil {
		t.Fatal(err)
	}
	if addr, _ := saved.Address("padded"); addr != 0xffffffff91000110 || saved.Text != live.Text {
		t.Errorf("padded is at %x in %x", addr, saved.Text)
	}
	if _, others := saved.Functions(); len(others) != 0 {
		t.Errorf("kept %d functions of another boot's modules", len(others))
	}
	other := mustParse(t, strings.Replace(layout, "ffffffff81000500", "ffffffff81000510", 1))
	if err := other.Rebase(live); err == nil {
		t.Error("took a build in which a function has moved")
	}
}
