package dwarfline

import (
	"debug/elf"
	"errors"
	"sort"

	"github.com/kprof/kprof/internal/objfile/cursor"
	"github.com/kprof/kprof/internal/objfile/elffile"
)

const maxUnits = 1 << 20

// debugInfo is the DWARF sections of one file.
type debugInfo struct {
	file       *elffile.File // keeps the mapping alive
	supplement *debugInfo
	budget     *budget

	entries, abbreviations, lines, strings, lineStrings, stringOffsets, addresses, ranges, rangeLists []byte

	headers []header // in order of offset
	tables  map[uint64]abbreviations
}

// header is what is needed to read a unit's entries.
type header struct {
	*debugInfo
	offset, first, end      uint64
	version                 uint64
	offsetSize, addressSize uint64
	abbreviationsAt         uint64
	id                      uint64 // of a skeleton or a split unit
	isSplit                 bool   // its bases are not in its first entry

	// These come from the unit's first entry, and are set by root.
	hasBases                                   bool
	base, stringsAt, addressesAt, rangeListsAt uint64
}

func loadDebugInfo(file *elffile.File, bases map[elf.SectionIndex]uint64, work *budget) (*debugInfo, error) {
	d, err := loadSections(file, "", bases, work)
	if err != nil {
		return nil, err
	}
	return d, d.readHeaders()
}

// loadSections reads the sections whose names end in a suffix.
func loadSections(file *elffile.File, suffix string, bases map[elf.SectionIndex]uint64, work *budget) (*debugInfo, error) {
	d := &debugInfo{file: file, budget: work, tables: map[uint64]abbreviations{}}
	for name, into := range map[string]*[]byte{
		"info": &d.entries, "abbrev": &d.abbreviations, "line": &d.lines, "str": &d.strings, "line_str": &d.lineStrings,
		"str_offsets": &d.stringOffsets, "addr": &d.addresses, "ranges": &d.ranges, "rnglists": &d.rangeLists,
	} {
		var err error
		if section := file.Section(".debug_" + name + suffix); file.Type == elf.ET_REL && bases != nil {
			*into, err = file.Relocated(section, bases)
		} else {
			*into, err = file.Data(section)
		}
		if err != nil {
			return nil, err
		}
		work.steps += stepsPerByte * int64(len(*into))
	}
	return d, nil
}

func (d *debugInfo) readHeaders() error {
	const skeleton, splitCompile, typeUnit, splitType = 4, 5, 2, 6
	for all := cursor.At(d.entries, 0); len(all.Data) > 0; {
		h := header{debugInfo: d, offset: all.Address}
		var length uint64
		length, h.offsetSize = all.Length()
		if length == 0 {
			continue
		}
		c := all.Sub(length)
		h.version = c.Unsigned(2)
		if h.version < 5 {
			h.abbreviationsAt, h.addressSize = c.Unsigned(h.offsetSize), c.Unsigned(1)
		} else {
			kind := c.Unsigned(1)
			h.addressSize, h.abbreviationsAt = c.Unsigned(1), c.Unsigned(h.offsetSize)
			switch kind {
			case skeleton, splitCompile:
				h.id = c.Unsigned(8)
			case typeUnit, splitType:
				c.Take(8 + h.offsetSize)
			}
		}
		h.first, h.end = c.Address, all.Address
		if c.Err != nil || h.version < 2 || h.version > 5 || h.addressSize != 4 && h.addressSize != 8 {
			return errors.New("a DWARF unit's header is broken")
		}
		d.headers = append(d.headers, h)
		if len(d.headers) > maxUnits {
			return errors.New("DWARF has more than the limit of a million units")
		}
	}
	return nil
}

func (d *debugInfo) entryAt(offset uint64) (*entry, error) {
	if d == nil {
		return nil, errors.New("the supplementary debug file is missing")
	}
	i := sort.Search(len(d.headers), func(i int) bool { return d.headers[i].end > offset })
	if i == len(d.headers) {
		return nil, errors.New("a reference points past the DWARF")
	}
	h := &d.headers[i]
	if !h.hasBases {
		if _, err := h.root(); err != nil {
			return nil, err
		}
	}
	r := h.reader(offset)
	r.next()
	return &r.entry, r.Err
}

func (h *header) root() (*entry, error) {
	r := h.rootReader()
	r.next()
	root := &r.entry
	if h.isSplit {
		return root, r.Err
	}
	h.stringsAt, h.addressesAt, h.rangeListsAt = root.number(attrStringsBase), root.number(attrAddressesBase), root.number(attrRangeListsBase)
	h.base, h.hasBases = root.address(attrLow), true
	return root, r.Err
}

// budget counts the steps of work that a file may still cost. Without it, a small file whose entries refer
// many times to one large part could take hours to read.
type budget struct{ steps int64 }

// Reading a unit once takes under a step a byte.
const (
	stepsPerByte   = 8
	firstSteps     = 50_000_000
	stepsPerLookup = 50_000
)

var errTooCostly = errors.New("reading its DWARF takes far more work than its size can need")

func (b *budget) spend(steps int, c *cursor.Cursor) {
	b.steps -= int64(steps)
	if b.steps < 0 {
		c.Fail(errTooCostly)
	}
}
