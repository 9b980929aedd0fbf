package dwarfline

import (
	"debug/dwarf"
	"errors"

	"github.com/kprof/kprof/internal/objfile/cursor"
)

// entry is a debugging information entry (DIE), such as a function's. A tag of zero ends a list of children.
type entry struct {
	unit        *header
	offset      uint64
	tag         dwarf.Tag
	hasChildren bool
	values      [attributeCount]value
}

func (e *entry) has(a attribute) bool      { return e.values[a].form != 0 }
func (e *entry) number(a attribute) uint64 { return e.values[a].number }
func (e *entry) text(a attribute) string   { return e.unit.textOf(e.values[a], e.unit.entries) }

func (v value) isAddressIndex() bool {
	return v.form == formAddressIndex || v.form == formGNUAddressIndex
}

func (e *entry) address(a attribute) uint64 {
	if e.values[a].isAddressIndex() {
		return e.unit.indexedAddress(e.number(a))
	}
	return e.number(a)
}

// reference returns the file and offset that an attribute refers to.
// The file is nil if the attribute is not a reference, or refers to a supplement that is missing.
func (e *entry) reference(a attribute) (*debugInfo, uint64) {
	switch v := e.values[a]; v.form {
	case formRef1, formRef2, formRef4, formRef8, formRef:
		return e.unit.debugInfo, e.unit.offset + v.number
	case formRefInFile:
		return e.unit.debugInfo, v.number
	case formRefAlt, formRefSup4, formRefSup8:
		return e.unit.supplement, v.number
	}
	return nil, 0
}

// reader goes through a unit's entries, and only ever forward.
type reader struct {
	cursor.Cursor
	entry
	shapes abbreviations
}

func (h *header) reader(offset uint64) *reader {
	r := &reader{Cursor: cursor.At(h.entries[:h.end], offset), entry: entry{unit: h}}
	var err error
	if r.shapes, err = h.debugInfo.abbreviationsAt(h.abbreviationsAt); err != nil {
		r.Fail(err)
	}
	return r
}

// rootReader can read only the unit's first entry. That of every unit is read at the start, and most need no other.
func (h *header) rootReader() *reader {
	r := &reader{Cursor: cursor.At(h.entries[:h.end], h.first), entry: entry{unit: h}, shapes: h.tables[h.abbreviationsAt]}
	if ahead := r.Cursor; r.shapes == nil {
		var err error
		if r.shapes, err = h.readAbbreviations(h.abbreviationsAt, ahead.ULEB()); err != nil {
			r.Fail(err)
		}
	}
	return r
}

// next reads into r.entry, and returns false at the unit's end or an error.
func (r *reader) next() bool {
	if len(r.Data) == 0 {
		return false
	}
	r.entry = entry{unit: r.unit, offset: r.Address}
	code := r.ULEB()
	r.unit.budget.spend(1, &r.Cursor)
	if code == 0 {
		return r.Err == nil
	}
	shape := r.shapes[code]
	if shape == nil {
		r.Fail(errors.New("a DWARF entry is of an unknown shape"))
		return false
	}
	r.tag, r.hasChildren = shape.tag, shape.hasChildren
	for _, f := range shape.fields {
		r.values[f.attribute] = r.unit.readValue(&r.Cursor, f.value)
	}
	r.unit.budget.spend(len(shape.fields), &r.Cursor)
	return r.Err == nil
}

func (r *reader) skipChildren() {
	for depth := 0; ; {
		if _, sibling := r.reference(attrSibling); r.hasChildren && sibling >= r.Address {
			r.Take(sibling - r.Address)
		} else if r.hasChildren {
			depth++
		} else if r.tag == 0 {
			depth--
		}
		if depth <= 0 || !r.next() {
			return
		}
	}
}
