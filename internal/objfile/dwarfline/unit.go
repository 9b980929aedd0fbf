package dwarfline

import (
	"debug/dwarf"
	"errors"
)

const maxSpans = 4 << 20

var errTooManySpans = errors.New("DWARF has more than the limit of 4 million ranges of code")

// unit is what one compilation unit says of its code.
type unit struct {
	*header
	err       error
	lineTable *lineTable
	functions spans[uint64] // the offsets of their entries
	current   *scope
}

func (u *unit) read(findSplit func(skeleton *entry) *header) error {
	root, err := u.root()
	if err != nil {
		return err
	}
	if u.lineTable, err = readLineTable(root); err != nil {
		return err
	}
	if split := findSplit(root); split != nil {
		u.header = split
		if root, err = u.root(); err != nil {
			return err
		}
	}

	// Note where each function with code is described, and read none of their bodies.
	plainC := isPlainC(root)
	r := u.reader(u.first)
	for r.next() {
		if r.tag == dwarf.TagSubprogram {
			u.functions.addAll(r.codeRanges(), r.offset)
			if len(u.functions) > maxSpans {
				return errTooManySpans
			}
		}
		if r.hasChildren && r.offset != u.first && !mayHoldFunctions(r.tag, plainC) {
			r.skipChildren()
		}
	}
	u.functions.sort()
	return r.Err
}

func mayHoldFunctions(tag dwarf.Tag, plainC bool) bool {
	switch tag {
	case dwarf.TagNamespace, dwarf.TagModule:
		return true
	case dwarf.TagSubprogram, dwarf.TagLexDwarfBlock, dwarf.TagClassType, dwarf.TagStructType, dwarf.TagUnionType, dwarf.TagEnumerationType:
		// Lambdas and methods are described inside these. C has neither, and skipping them halves the work.
		return !plainC
	}
	return false
}

func isPlainC(root *entry) bool {
	const c89, c, c99, c11, c17 = 0x01, 0x02, 0x0c, 0x1d, 0x2c
	switch root.number(attrLanguage) {
	case c89, c, c99, c11, c17:
		return true
	}
	return false
}

func (u *unit) lookup(address uint64) ([]Line, error) {
	innermost := u.lineTable.find(address)
	offset, ok := u.functions.find(address)
	if !ok {
		if innermost.File == "" {
			return nil, nil
		}
		return []Line{innermost}, nil // assembly has lines but no functions
	}
	if u.current == nil || u.current.offset != offset {
		function, err := u.readScopes(offset)
		if err != nil {
			return nil, err
		}
		u.current = function
	}
	return u.linesIn(u.current, address, innermost), nil
}
