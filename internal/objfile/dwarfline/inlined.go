package dwarfline

import (
	"cmp"
	"debug/dwarf"
	"slices"
)

const (
	maxInlineDepth = 256
	maxReferences  = 8
)

// scope is a function, or a call that was inlined into one.
type scope struct {
	offset             uint64
	callFile, callLine uint64
	ranges             [][2]uint64
	inlined            []*scope
}

func (u *unit) readScopes(offset uint64) (*scope, error) {
	function, r := &scope{offset: offset}, u.reader(offset)
	if !r.next() || !r.hasChildren {
		return function, r.Err
	}
	// A lexical block stands in the list as the scope that it lies in.
	for open, count := []*scope{function}, 0; len(open) > 0 && r.next(); count++ {
		parent := open[len(open)-1]
		switch r.tag {
		case 0:
			open = open[:len(open)-1]
		case dwarf.TagInlinedSubroutine:
			call := &scope{offset: r.offset, callFile: r.number(attrCallFile), callLine: r.number(attrCallLine), ranges: r.codeRanges()}
			parent.inlined, count = append(parent.inlined, call), count+len(call.ranges)
			if r.hasChildren {
				open = append(open, call)
			}
		case dwarf.TagLexDwarfBlock, dwarf.TagTryDwarfBlock, dwarf.TagCatchDwarfBlock:
			if r.hasChildren {
				open = append(open, parent)
			}
		default:
			r.skipChildren()
		}
		if count > maxSpans/4 {
			return nil, errTooManySpans
		}
	}
	return function, r.Err
}

func (s *scope) holds(address uint64) bool {
	return slices.ContainsFunc(s.ranges, func(r [2]uint64) bool { return r[0] <= address && address < r[1] })
}

func (u *unit) linesIn(s *scope, address uint64, innermost Line) []Line {
	var lines []Line
	for {
		line := u.origin(s.offset)
		next := slices.IndexFunc(s.inlined, func(call *scope) bool { return call.holds(address) })
		if next < 0 || len(lines) == maxInlineDepth {
			line.File, line.Line = innermost.File, innermost.Line
			lines = append(lines, line)
			slices.Reverse(lines)
			return lines
		}
		s = s.inlined[next]
		line.File, line.Line = u.lineTable.file(s.callFile), int(s.callLine)
		lines = append(lines, line)
	}
}

// origin follows an entry's references, which may lead into the supplement, to its name and first line.
func (d *debugInfo) origin(offset uint64) (origin Line) {
	var name string
	for range maxReferences {
		e, err := d.entryAt(offset)
		if err != nil {
			break // a broken reference costs only the name
		}
		if origin.Function == "" {
			origin.Function = e.text(attrLinkageName)
		}
		if name == "" {
			name = e.text(attrName)
		}
		origin.StartLine = cmp.Or(origin.StartLine, int(e.number(attrDeclaredLine)))
		d, offset = e.reference(attrOrigin)
		if d == nil {
			break
		}
	}
	origin.Function = cmp.Or(origin.Function, name)
	return origin
}
