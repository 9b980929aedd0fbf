package python

import (
	"encoding/json"
	"flag"
	"testing"

	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/internal/sampler/event"
)

var program = flag.String("python", "/usr/bin/python3", "the interpreter whose line tables are checked")

// This prints each code object of some modules: its line table, and the line of each instruction by Python's own account.
const listLines = `
import argparse, base64, dis, json, sys, tarfile
def visit(code):
    if sys.version_info >= (3, 10):
        table, lines = code.co_linetable, [line or 0 for start, end, line in code.co_lines() for _ in range(start, end, 2)]
    else:
        table, lines, starts = code.co_lnotab, [], dict(dis.findlinestarts(code))
        for offset in range(0, len(code.co_code), 2):
            lines.append(starts.get(offset) or lines[-1])
    yield dict(Minor=sys.version_info[1], FirstLine=code.co_firstlineno, Lines=base64.b64encode(table).decode(), Want=lines)
    for inner in code.co_consts:
        if hasattr(inner, "co_code"):
            yield from visit(inner)
far = "f(" + "\n" * 9000 + "x)\n"
print(json.dumps([c for m in (argparse, tarfile) for c in visit(compile(open(m.__file__).read() + far, "m", "exec"))]))
`

func TestLinesAgreeWithPython(t *testing.T) {
	var codes []struct {
		event.PythonCode
		Want []int
	}
	if err := json.Unmarshal([]byte(testenv.Run(t, *program, "-B", "-c", listLines)), &codes); err != nil || len(codes) < 100 {
		t.Fatalf("%d code objects: %v", len(codes), err)
	}
	for _, c := range codes {
		code := NewCode(&c.PythonCode)
		for i, want := range c.Want {
			if got := code.Line(2 * i); got != want {
				t.Fatalf("the function at line %d has line %d at offset %d, want %d", c.FirstLine, got, 2*i, want)
			}
		}
	}
}

func TestLinesOfOlderReleases(t *testing.T) {
	for _, c := range []struct {
		minor int
		table []byte
		want  []int // at offsets -2, 0, 2 and so on
	}{
		{9, []byte{0, 1, 4, 127, 0, 3, 2, 0xfe}, []int{10, 11, 11, 141, 139, 139}},
		{10, []byte{4, 1, 0, 127, 2, 3, 2, 0x80, 2, 0xfe}, []int{10, 11, 11, 141, 0, 139, 0}},
	} {
		code := NewCode(&event.PythonCode{Minor: c.minor, FirstLine: 10, Lines: c.table})
		for i, want := range c.want {
			if got := code.Line(2*i - 2); got != want {
				t.Errorf("3.%d has line %d at offset %d, want %d", c.minor, got, 2*i-2, want)
			}
		}
	}
}

func TestTextOfEachWidth(t *testing.T) {
	for want, text := range map[string]event.PythonText{
		"aé": {Bytes: []byte{'a', 0xe9}, Width: 1}, "aλ": {Bytes: []byte{'a', 0, 0xbb, 3}, Width: 2},
		"𐐀": {Bytes: []byte{0, 4, 1, 0}, Width: 4}, "\ufffd": {Bytes: []byte{0x80, 0xdc}, Width: 2}, "": {Bytes: []byte("abc"), Width: 3},
	} {
		if got := decode(text); got != want {
			t.Errorf("%v is %q, want %q", text, got, want)
		}
	}
}

func FuzzLine(f *testing.F) {
	f.Add([]byte{0xf0, 0x43, 1, 1, 1, 1, 0xd8, 4, 5}, uint8(2), 2)
	f.Fuzz(func(t *testing.T, table []byte, release uint8, offset int) {
		if line := NewCode(&event.PythonCode{Minor: oldestMinor + int(release%3), FirstLine: 1, Lines: table}).Line(offset); line < 0 {
			t.Errorf("line %d", line)
		}
	})
}
