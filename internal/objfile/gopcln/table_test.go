package gopcln

import (
	"debug/elf"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/kprof/kprof/internal/objfile/elffile"
)

func ownTable(t testing.TB) *Table {
	path, _ := os.Executable()
	file, err := elffile.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	return New(file)
}

func TestAgreesWithTheRuntime(t *testing.T) {
	table := ownTable(t)
	if table.file.Type != elf.ET_EXEC {
		t.Skip("the test binary is position-independent")
	}
	inlined := 0
	for address := table.start(1); address < table.start(table.count); address += 997 * table.quantum {
		f, ok := table.Find(address)
		if _, _, inCode := f.FrameSize(address); !ok || !inCode {
			continue
		}
		lines, want := f.Lines(address), runtime.FuncForPC(uintptr(address))
		file, line := want.FileLine(uintptr(address))
		if got := lines[0]; got.File != file || got.Line != line || withoutTypes(got.Function) != withoutTypes(want.Name()) || f.Start != uint64(want.Entry()) {
			t.Fatalf("%#x is %+v, want %s at %s:%d", address, got, want.Name(), file, line)
		}
		inlined += len(lines) - 1
	}
	if inlined < 50 {
		t.Errorf("only %d inlined calls were found", inlined)
	}
}

// The runtime shortens the names of generic functions.
func withoutTypes(name string) string { return strings.Split(name, "[")[0] }

func FuzzTable(f *testing.F) {
	own := ownTable(f)
	f.Add(own.function(own.count / 2).entry[:96], own.values[:256], true)
	f.Fuzz(func(t *testing.T, entry, values []byte, hasStartLine bool) {
		table := *own
		table.values, table.hasStartLine = values, hasStartLine
		function := Func{0x1000, 0x1100, &table, entry}
		if _, until, ok := function.FrameSize(0x1010); ok && until <= 0x1010 {
			t.Errorf("a value ends at %#x", until)
		}
		if lines := function.Lines(0x1010); len(lines) == 0 || len(lines) > maxInlineDepth+1 {
			t.Errorf("%d lines", len(lines))
		}
	})
}
