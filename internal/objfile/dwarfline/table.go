// Package dwarfline turns an address into source lines and inlined calls, reading only the units that are asked for.
// It does not use debug/dwarf, which a few bytes can send into an endless loop or an allocation of gigabytes.
package dwarfline

import (
	"debug/dwarf"
	"debug/elf"
	"fmt"
	"iter"

	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/objfile/source"
)

// Line is a place in the source.
type Line = source.Line

// Table is the DWARF of one file. Call its methods inside that file's Guard, from one goroutine at a time.
type Table struct {
	main      *debugInfo
	budget    budget
	unitAt    spans[*header]
	units     map[*header]*unit
	texts     map[string]string
	textBytes int

	packaged     *debugInfo // the sections of the .dwp file
	triedPackage bool

	// Split may be nil, which leaves out the inlined calls of units that were split.
	Split SplitFiles
	// KeepUnits is how many units stay read. Where addresses come in order one is enough, and memory stays small.
	KeepUnits int
}

// Has reports whether a file holds DWARF.
func Has(file *elffile.File) bool { return file.Section(".debug_info") != nil }

// New reads a file's list of units. supplement is the file that dwz moved its shared parts to, or nil.
func New(file, supplement *elffile.File) (*Table, error) { return NewLinked(file, supplement, nil) }

// NewLinked is New for a file that may be an object file, whose sections lie at the addresses in bases.
func NewLinked(file, supplement *elffile.File, bases map[elf.SectionIndex]uint64) (*Table, error) {
	t := &Table{budget: budget{firstSteps}, units: map[*header]*unit{}, texts: map[string]string{}, KeepUnits: 1}
	var err error
	if t.main, err = loadDebugInfo(file, bases, &t.budget); err != nil {
		return nil, err
	}
	if supplement != nil {
		if t.main.supplement, err = loadDebugInfo(supplement, nil, &t.budget); err != nil {
			return nil, fmt.Errorf("%s: %w", supplement.Name, err)
		}
	}
	for i := range t.main.headers {
		root, err := t.main.headers[i].root()
		if err != nil {
			return nil, err
		}
		if root.tag == dwarf.TagCompileUnit || root.tag == dwarf.TagSkeletonUnit {
			t.unitAt.addAll(root.codeRanges(), root.unit)
			if len(t.unitAt) > maxSpans {
				return nil, errTooManySpans
			}
		}
	}
	t.unitAt.sort()
	return t, nil
}

// Lookup returns the lines of an address, innermost first; the last is in the function that was compiled.
// It returns nil for an address that DWARF does not cover. Asking in address order is fastest.
func (t *Table) Lookup(address uint64) ([]Line, error) {
	t.budget.steps += stepsPerLookup
	u, err := t.unitFor(address)
	if u == nil {
		return nil, err
	}
	lines, err := u.lookup(address)
	for i := range lines {
		lines[i].Function, lines[i].File = t.shared(lines[i].Function), t.shared(lines[i].File)
	}
	return lines, err
}

// shared keeps one copy of each name, since callers hold on to the lines of many addresses.
func (t *Table) shared(text string) string {
	const maxTextBytes = 128 << 20
	kept, ok := t.texts[text]
	if !ok && t.textBytes < maxTextBytes {
		kept, t.texts[text], t.textBytes = text, text, t.textBytes+len(text)
	}
	return kept
}

// Unit is a run of code that was compiled from the file Name, in the folder Dir.
type Unit struct {
	Start, End uint64
	Name, Dir  string
}

// Units yields every run of code in address order.
func (t *Table) Units() iter.Seq[Unit] {
	return func(yield func(Unit) bool) {
		known := map[*header]Unit{}
		for _, span := range t.unitAt {
			u, ok := known[span.value]
			if !ok {
				if root, err := span.value.root(); err == nil {
					u = Unit{Name: root.text(attrName), Dir: root.text(attrFolder)}
				}
				known[span.value] = u
			}
			u.Start, u.End = span.start, span.end
			if !yield(u) {
				return
			}
		}
	}
}

func (t *Table) unitFor(address uint64) (*unit, error) {
	h, ok := t.unitAt.find(address)
	if !ok {
		return nil, nil
	}
	u := t.units[h]
	if u == nil {
		for other := range t.units {
			if len(t.units) < t.KeepUnits {
				break
			}
			delete(t.units, other)
		}
		u = &unit{header: h}
		u.err, t.units[h] = u.read(t.splitUnit), u
	}
	if u.err != nil {
		return nil, u.err
	}
	return u, nil
}
