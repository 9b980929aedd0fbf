package dwarfline

import (
	"github.com/kprof/kprof/internal/objfile/cursor"
	"github.com/kprof/kprof/internal/objfile/elffile"
)

// SplitFiles finds the files that -gsplit-dwarf moves a program's functions and inlined calls to. Its lines stay in the program.
type SplitFiles interface {
	// Package returns the program's .dwp file, or nil.
	Package() *elffile.File
	// Object returns the .dwo file of that name that matches, or nil. The unit was compiled in the folder dir.
	Object(dir, name string, matches func(*elffile.File) bool) *elffile.File
}

// splitUnit returns the unit that a skeleton stands for, or nil.
func (t *Table) splitUnit(skeleton *entry) (found *header) {
	if t.Split == nil || !skeleton.has(attrSplitName) {
		return nil
	}
	if !t.triedPackage {
		t.triedPackage = true
		if file := t.Split.Package(); file != nil {
			t.packaged, _ = loadSections(file, ".dwo", nil, &t.budget) // if it is broken, the .dwo files are tried
		}
	}
	if t.packaged != nil {
		found = t.packaged.packagedUnit(skeleton.splitID()).unitOf(skeleton)
	}
	if found == nil {
		t.Split.Object(skeleton.text(attrFolder), skeleton.text(attrSplitName), func(file *elffile.File) bool {
			d, _ := loadSections(file, ".dwo", nil, &t.budget)
			found = d.unitOf(skeleton)
			return found != nil
		})
	}
	return found
}

// splitID returns the number that a skeleton shares with its split unit. Before DWARF 5 it is an attribute.
func (e *entry) splitID() uint64 { return e.unit.id | e.number(attrSplitID) }

// unitOf finds a skeleton's unit among split sections, and joins it to the tables that stayed in the program.
func (d *debugInfo) unitOf(skeleton *entry) *header {
	if d == nil || d.readHeaders() != nil {
		return nil
	}
	home := skeleton.unit
	for i := range d.headers {
		h := &d.headers[i]
		if root, err := h.root(); err != nil || root.splitID() != skeleton.splitID() {
			continue
		}
		d.addresses, h.addressesAt, h.base, h.isSplit = home.addresses, home.addressesAt, home.base, true
		if h.version < 5 {
			d.ranges = home.ranges[min(skeleton.number(attrSplitRangesBase), uint64(len(home.ranges))):]
			return h
		}
		// The tables of offsets begin after their sections' headers.
		lengthSize := 2*h.offsetSize - 4
		h.stringsAt, h.rangeListsAt = lengthSize+4, lengthSize+8
		return h
	}
	return nil
}

// packagedUnit returns one unit's share of a package's sections, as .debug_cu_index gives it, or nil.
func (d *debugInfo) packagedUnit(id uint64) *debugInfo {
	const headerSize, maxColumns = 16, 16
	index := d.file.Raw(d.file.Section(".debug_cu_index"))
	number := func(offset, size uint64) uint64 {
		c := cursor.At(index, offset)
		return c.Unsigned(size)
	}
	version, columns, units, slots := number(0, 2), number(4, 4), number(8, 4), number(12, 4)
	if columns > maxColumns || 12*slots > uint64(len(index)) {
		return nil
	}
	// The index is a hash table with open addressing. Its rows count from one, after a row that names the columns.
	var row uint64
	for tries, slot := uint64(0), id; tries < slots && row == 0; tries, slot = tries+1, slot+(id>>32|1) {
		slot &= slots - 1
		if number(headerSize+8*slot, 8) == id {
			row = number(headerSize+8*slots+4*slot, 4)
		}
	}
	if row == 0 {
		return nil
	}
	unit := &debugInfo{file: d.file, budget: d.budget, strings: d.strings, tables: map[uint64]abbreviations{}}
	for column := range columns {
		cell := func(row uint64) uint64 { return number(headerSize+12*slots+4*(row*columns+column), 4) }
		share := func(section []byte) []byte {
			c := cursor.At(section, cell(row))
			return c.Take(cell(units + row))
		}
		const info, abbrev, strOffsets, rngLists = 1, 3, 6, 8
		switch kind := cell(0); {
		case kind == info:
			unit.entries = share(d.entries)
		case kind == abbrev:
			unit.abbreviations = share(d.abbreviations)
		case kind == strOffsets:
			unit.stringOffsets = share(d.stringOffsets)
		case kind == rngLists && version == 5:
			unit.rangeLists = share(d.rangeLists)
		}
	}
	return unit
}
