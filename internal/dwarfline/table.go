// Package dwarfline turns an address into source lines and inlined calls, reading only the units that are asked for.
package dwarfline

import (
	"debug/dwarf"
	"errors"
	"fmt"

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
	// Addresses come in order, so one unit at a time is enough, and memory stays small.
	current *unit
}

// Has reports whether a file holds DWARF.
func Has(file *elffile.File) bool { return file.Section(".debug_info") != nil }

// New reads a file's list of units. supplement is the file that dwz moved its shared parts to, or nil.
func New(file, supplement *elffile.File) (*Table, error) {
	t := new(Table)
	var err error
	if t.main, err = loadDebugInfo(file); err != nil {
		return nil, err
	}
	if supplement != nil {
		if t.supplement, err = loadDebugInfo(supplement); err != nil {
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

// UnitName returns the name of the file that an address was compiled from, or "".
func (t *Table) UnitName(address uint64) string {
	offset, ok := t.unitAt.find(address)
	if !ok {
		return ""
	}
	entry, err := t.main.entryAt(offset)
	if err != nil {
		return ""
	}
	return t.text(t.main, entry, dwarf.AttrName)
}

func (t *Table) unitFor(address uint64) (*unit, error) {
	offset, ok := t.unitAt.find(address)
	if !ok {
		return nil, nil
	}
	if t.current == nil || t.current.offset != offset {
		t.current = &unit{table: t, offset: offset}
		t.current.err = t.current.read()
	}
	if t.current.err != nil {
		return nil, t.current.err
	}
	return t.current, nil
}
