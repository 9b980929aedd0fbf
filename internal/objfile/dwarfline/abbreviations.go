package dwarfline

import (
	"debug/dwarf"

	"github.com/kprof/kprof/internal/objfile/cursor"
)

// attribute numbers the few DWARF attributes that this package reads.
type attribute uint8

const (
	attrUnused attribute = iota
	attrSibling
	attrName
	attrLinkageName
	attrLanguage
	attrFolder
	attrLines
	attrLow
	attrHigh
	attrRanges
	attrOrigin
	attrDeclaredLine
	attrCallFile
	attrCallLine
	attrStringsBase
	attrAddressesBase
	attrRangeListsBase
	attrSplitName
	attrSplitID
	attrSplitRangesBase
	attributeCount
)

// These are extensions. GNU's are split DWARF as it was before version 5.
const attrMIPSLinkageName, attrGNUDwoName, attrGNUDwoID, attrGNURangesBase, attrGNUAddrBase = 0x2007, 0x2130, 0x2131, 0x2132, 0x2133

var attributes = map[dwarf.Attr]attribute{
	dwarf.AttrSibling: attrSibling, dwarf.AttrName: attrName, dwarf.AttrLinkageName: attrLinkageName, attrMIPSLinkageName: attrLinkageName,
	dwarf.AttrLanguage: attrLanguage, dwarf.AttrCompDir: attrFolder, dwarf.AttrStmtList: attrLines,
	dwarf.AttrLowpc: attrLow, dwarf.AttrHighpc: attrHigh, dwarf.AttrRanges: attrRanges,
	dwarf.AttrAbstractOrigin: attrOrigin, dwarf.AttrSpecification: attrOrigin,
	dwarf.AttrDeclLine: attrDeclaredLine, dwarf.AttrCallFile: attrCallFile, dwarf.AttrCallLine: attrCallLine,
	dwarf.AttrStrOffsetsBase: attrStringsBase, dwarf.AttrAddrBase: attrAddressesBase, dwarf.AttrRnglistsBase: attrRangeListsBase,
	dwarf.AttrDwoName: attrSplitName, attrGNUDwoName: attrSplitName, attrGNUDwoID: attrSplitID,
	attrGNURangesBase: attrSplitRangesBase, attrGNUAddrBase: attrAddressesBase,
}

// abbreviation gives the tag and the attribute forms of the entries that refer to it.
type abbreviation struct {
	tag         dwarf.Tag
	hasChildren bool
	fields      []field
}

// field is an attribute's form, and for formImplicit its value.
type field struct {
	attribute attribute
	value
}

type abbreviations map[uint64]*abbreviation

func (d *debugInfo) abbreviationsAt(offset uint64) (abbreviations, error) {
	const maxCached = 16
	if table := d.tables[offset]; table != nil {
		return table, nil
	}
	table, err := d.readAbbreviations(offset, 0)
	if err != nil {
		return nil, err
	}
	if len(d.tables) == maxCached {
		clear(d.tables)
	}
	d.tables[offset] = table
	return table, nil
}

// readAbbreviations reads a table, or only the abbreviation with one code unless that is zero.
func (d *debugInfo) readAbbreviations(offset, only uint64) (abbreviations, error) {
	const maxSize = 1 << 20
	table := abbreviations{}
	c := cursor.At(d.abbreviations, offset)
	c.Data = c.Data[:min(len(c.Data), maxSize)]
	var fields []field
	for code := c.ULEB(); code != 0; code = c.ULEB() {
		if only != 0 && code != only {
			d.budget.spend(skipAbbreviation(&c), &c)
			continue
		}
		a := &abbreviation{tag: dwarf.Tag(c.ULEB()), hasChildren: c.Unsigned(1) != 0}
		for name, form := c.ULEB(), c.ULEB(); name|form != 0; name, form = c.ULEB(), c.ULEB() {
			f := field{attributes[dwarf.Attr(name)], value{form: form}}
			if form == formImplicit {
				f.number = uint64(c.SLEB())
			}
			fields = append(fields, f)
		}
		a.fields, fields, table[code] = fields, fields[len(fields):], a
		d.budget.spend(4+len(a.fields), &c)
		if only != 0 {
			break
		}
	}
	return table, c.Err
}

// skipAbbreviation passes over what follows a code, and returns how many fields that was.
func skipAbbreviation(c *cursor.Cursor) (fields int) {
	c.ULEB()
	c.Take(1)
	for name, form := c.ULEB(), c.ULEB(); name|form != 0; name, form = c.ULEB(), c.ULEB() {
		if form == formImplicit {
			c.SLEB()
		}
		fields++
	}
	return fields + 1
}
