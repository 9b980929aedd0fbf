// Package dwarfline turns an address into source lines and inlined calls, reading only the units that are asked for.
package dwarfline

import (
	"debug/dwarf"
	"debug/elf"
	"errors"
	"fmt"
	"iter"

	"github.com/kprof/kprof/internal/elffile"
)

// Line is a place in the source. Function is the linkage name where there is one.
type Line struct {
	Function, File  string
	Line, StartLine int
}

// Table is the DWARF of one file. Call its methods inside that file's Guard, from one goroutine at a time.
type Table struct {
	main, supplement *debugInfo
	unitAt           spans[dwarf.Offset]
	units            map[dwarf.Offset]*unit

	// KeepUnits is how many units stay read. Where addresses come in order one is enough, and memory stays small.
	KeepUnits int
}

// Has reports whether a file holds DWARF.
func Has(file *elffile.File) bool { return file.Section(".debug_info") != nil }

// New reads a file's list of units. supplement is the file that dwz moved its shared parts to, or nil.
func New(file, supplement *elffile.File) (*Table, error) { return NewLinked(file, supplement, nil) }

// NewLinked is New for a file that may be an object file, whose sections lie at the addresses in bases.
func NewLinked(file, supplement *elffile.File, bases map[elf.SectionIndex]uint64) (*Table, error) {
	t := &Table{units: map[dwarf.Offset]*unit{}, KeepUnits: 1}
	var err error
	if t.main, err = loadDebugInfo(file, bases); err != nil {
		return nil, err
	}
	if supplement != nil {
		if t.supplement, err = loadDebugInfo(supplement, nil); err != nil {
			return nil, fmt.Errorf("%s: %w", supplement.Name, err)
		}
	}
	if t.main.data == nil {
		return nil, errors.New("no DWARF")
	}
	if err := t.indexUnits(); err != nil {
		return nil, err
	}
	return t, nil
}

func (t *Table) indexUnits() error {
	for reader := t.main.data.Reader(); ; {
		entry, err := reader.Next()
		if entry == nil {
			t.unitAt.sort()
			return err
		}
		if entry.Tag == dwarf.TagCompileUnit || entry.Tag == dwarf.TagSkeletonUnit {
			ranges, _ := t.main.data.Ranges(entry) // a unit with bad ranges costs only itself
			t.unitAt.addAll(ranges, entry.Offset)
		}
		reader.SkipChildren()
	}
}

// Lookup returns the lines of an address, innermost first; the last is in the function that was compiled.
// It returns nil for an address that DWARF does not cover. Asking in address order is fastest.
func (t *Table) Lookup(address uint64) ([]Line, error) {
	u, err := t.unitFor(address)
	if u == nil {
		return nil, err
	}
	return u.lookup(address)
}

// Unit is a run of code that was compiled from the file Name, in the folder Dir.
type Unit struct {
	Start, End uint64
	Name, Dir  string
}

// Units yields every run of code in address order.
func (t *Table) Units() iter.Seq[Unit] {
	return func(yield func(Unit) bool) {
		known := map[dwarf.Offset]Unit{}
		for _, span := range t.unitAt {
			u, ok := known[span.value]
			if !ok {
				if entry, err := t.main.entryAt(span.value); err == nil {
					u = Unit{Name: t.text(t.main, entry, dwarf.AttrName), Dir: t.text(t.main, entry, dwarf.AttrCompDir)}
				}
				known[span.value] = u
			}
			if u.Start, u.End = span.start, span.end; !yield(u) {
				return
			}
		}
	}
}

func (t *Table) unitFor(address uint64) (*unit, error) {
	offset, ok := t.unitAt.find(address)
	if !ok {
		return nil, nil
	}
	u := t.units[offset]
	if u == nil {
		for other := range t.units {
			if len(t.units) < t.KeepUnits {
				break
			}
			delete(t.units, other)
		}
		u = &unit{table: t, offset: offset}
		u.err, t.units[offset] = u.read(), u
	}
	if u.err != nil {
		return nil, u.err
	}
	return u, nil
}
