// Package python knows how CPython's releases lay their frames out, and turns those frames into functions and lines.
// Whatever it reads comes from another process or its files, and is not trusted.
package python

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"path"
	"slices"

	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/schema"
)

var little = binary.LittleEndian

// Interpreter is a program or a library that holds CPython. Its addresses are the file's own.
type Interpreter struct {
	// Unknown says why its frames cannot be read. The rest is set only if that is nil.
	Unknown error
	Layout  event.PythonLayout
	Runtime uint64 // the address of _PyRuntime

	evaluator elffile.Symbol
	// callers is the instructions that have been seen to call the evaluator.
	callers map[uint64]bool
}

// HasUsualName reports whether a file is named as Python's program and library are.
func HasUsualName(file string) bool { return schema.IsPythonBinary(path.Base(file)) }

// The dynamic symbols that say whether a file holds CPython, and which release. Even stripped files have them.
const (
	symbolRuntime    = "_PyRuntime"
	symbolEvaluator  = "_PyEval_EvalFrameDefault"
	symbolVersion    = "Py_Version"
	symbolAnyRelease = "PyEval_EvalFrameEx"
	symbolSince39    = "PyFrame_GetCode"
	symbolSince310   = "Py_NewRef"
	symbolTraceRefs  = "_Py_GetObjects"
)

// Find returns the interpreter in a file, or nil. Call it inside the file's Guard. Other files cost no look at their symbols.
func Find(file *elffile.File) *Interpreter {
	hasSection := slices.ContainsFunc(file.Sections, func(s elf.SectionHeader) bool { return s.Name == ".PyRuntime" })
	if file.Class != elf.ELFCLASS64 || !hasSection && !HasUsualName(file.Name) {
		return nil
	}
	symbols := definedSymbols(file)
	if symbols[symbolAnyRelease].Value == 0 && symbols[symbolEvaluator].Value == 0 && !hasSection {
		return nil
	}
	in := &Interpreter{Runtime: symbols[symbolRuntime].Value, evaluator: symbols[symbolEvaluator], callers: map[uint64]bool{}}
	in.Layout, in.Unknown = layoutOf(file, symbols)
	return in
}

func definedSymbols(file *elffile.File) map[string]elffile.Symbol {
	found := map[string]elffile.Symbol{}
	table, _ := file.Symbols(elf.SHT_DYNSYM) // a damaged table is an empty one
	for i := range table.Len() {
		if symbol := table.At(i); symbol.Section != elf.SHN_UNDEF {
			switch name := table.Name(symbol, 32); string(name) {
			case symbolRuntime, symbolEvaluator, symbolVersion, symbolAnyRelease, symbolSince39, symbolSince310, symbolTraceRefs:
				found[string(name)] = symbol
			}
		}
	}
	return found
}

func layoutOf(file *elffile.File, symbols map[string]elffile.Symbol) (none event.PythonLayout, _ error) {
	has := func(name string) bool { return symbols[name].Value != 0 }
	var version uint64
	switch stored := file.Memory(symbols[symbolVersion].Value); {
	case !has(symbolAnyRelease) && !has(symbolEvaluator):
		return none, fmt.Errorf("a build of Python that does not export %s", symbolRuntime)
	case has(symbolVersion) && len(stored) >= 8:
		version = little.Uint64(stored)
	case has(symbolSince310):
		version = 0x030a00f0
	case has(symbolSince39):
		version = 0x030900f0
	default:
		return none, fmt.Errorf("a release of Python before 3.%d", oldestMinor)
	}

	// Structures still change in a release's alphas and betas.
	const candidate = 0xc
	major, minor, level := version>>24, int(version>>16&0xff), version>>4&0xf
	switch {
	case major != 3 || minor < oldestMinor || minor > newestMinor:
		return none, fmt.Errorf("Python %d.%d", major, minor) //nolint:staticcheck // it is a name
	case level < candidate:
		return none, fmt.Errorf("an alpha or a beta of Python 3.%d", minor)
	case !has(symbolRuntime):
		return none, fmt.Errorf("a build of Python that does not export %s", symbolRuntime)
	case minor < 13 && has(symbolTraceRefs):
		return none, fmt.Errorf("a build of Python 3.%d with Py_TRACE_REFS", minor)
	case minor < 13:
		return fixedLayout(minor), nil
	}
	return describedLayout(minor, file.Memory(symbols[symbolRuntime].Value))
}

// Evaluates reports whether a native frame is one of _PyEval_EvalFrameDefault, given its instruction and its caller's,
// which is zero in another file. It is for one goroutine.
//
// A compiler moves rare paths to a part that has no dynamic symbol. Up to 3.10 the evaluator is called only directly,
// so such a part is known by its caller.
func (in *Interpreter) Evaluates(instruction, caller uint64) bool {
	if instruction-in.evaluator.Value >= in.evaluator.Size {
		return in.callers[caller]
	}
	const maxCallers = 1024
	if caller != 0 && in.Layout.Minor <= 10 && len(in.callers) < maxCallers {
		in.callers[caller] = true
	}
	return true
}
