package dwarfline

import (
	"debug/dwarf"
	"errors"
	"slices"

	"github.com/kprof/kprof/internal/elffile"
)

const (
	maxInlineDepth = 256
	maxReferences  = 8
)

// scope is a function, or a call that was inlined into one.
type scope struct {
	entry   *dwarf.Entry
	ranges  [][2]uint64
	inlined []*scope
	origin  *Line // the callee's name and first line, once looked up
}

func (u *unit) readScopes(offset dwarf.Offset) (*scope, error) {
	data := u.table.main.data
	reader := data.Reader()
	reader.Seek(offset)
	entry, err := reader.Next()
	if entry == nil {
		return nil, errors.Join(err, errors.New("a function's entry is missing"))
	}
	function := &scope{entry: entry}
	// A lexical block stands in the list as the scope that it lies in.
	for open := []*scope{function}; len(open) > 0 && function.entry.Children; {
		if entry, err = reader.Next(); entry == nil {
			return function, err
		}
		parent := open[len(open)-1]
		switch entry.Tag {
		case 0:
			open = open[:len(open)-1]
			continue
		case dwarf.TagInlinedSubroutine:
			call := &scope{entry: entry}
			call.ranges, _ = data.Ranges(entry)
			parent.inlined = append(parent.inlined, call)
			parent = call
		case dwarf.TagLexDwarfBlock, dwarf.TagTryDwarfBlock, dwarf.TagCatchDwarfBlock:
		default:
			reader.SkipChildren()
			continue
		}
		if entry.Children {
			open = append(open, parent)
		}
	}
	return function, nil
}

func (s *scope) holds(address uint64) bool {
	return slices.ContainsFunc(s.ranges, func(r [2]uint64) bool { return r[0] <= address && address < r[1] })
}

func (u *unit) linesIn(s *scope, address uint64, innermost Line) []Line {
	var lines []Line
	for {
		if s.origin == nil {
			s.origin = u.table.originOf(s.entry)
		}
		line := *s.origin
		next := slices.IndexFunc(s.inlined, func(call *scope) bool { return call.holds(address) })
		if next < 0 || len(lines) == maxInlineDepth {
			line.File, line.Line = innermost.File, innermost.Line
			lines = append(lines, line)
			slices.Reverse(lines)
			return lines
		}
		s = s.inlined[next]
		if index := number(s.entry, dwarf.AttrCallFile); index >= 0 && index < len(u.files) {
			line.File = fileName(u.files[index])
		}
		line.Line = number(s.entry, dwarf.AttrCallLine)
		lines = append(lines, line)
	}
}

// originOf follows an entry's references, which may lead into the supplement, to its name and first line.
func (t *Table) originOf(entry *dwarf.Entry) *Line {
	const attrMIPSLinkageName = 0x2007
	var origin Line
	var linkageName string
	info := t.main
	for range maxReferences {
		if origin.Function == "" {
			origin.Function = t.text(info, entry, dwarf.AttrName)
		}
		if origin.StartLine == 0 {
			origin.StartLine = number(entry, dwarf.AttrDeclLine)
		}
		if linkageName == "" {
			linkageName = t.text(info, entry, dwarf.AttrLinkageName) + t.text(info, entry, attrMIPSLinkageName)
		}
		if info, entry = t.follow(info, entry); entry == nil {
			break
		}
	}
	if linkageName != "" {
		origin.Function = linkageName
	}
	return &origin
}

func (t *Table) follow(info *debugInfo, entry *dwarf.Entry) (*debugInfo, *dwarf.Entry) {
	field := entry.AttrField(dwarf.AttrAbstractOrigin)
	if field == nil {
		if field = entry.AttrField(dwarf.AttrSpecification); field == nil {
			return nil, nil
		}
	}
	offset, ok := field.Val.(dwarf.Offset)
	if other, isNumber := field.Val.(int64); isNumber && field.Class == dwarf.ClassReferenceAlt {
		info, offset, ok = t.supplement, dwarf.Offset(other), true
	}
	if !ok {
		return nil, nil
	}
	target, _ := info.entryAt(offset) // a broken reference costs only the name
	return info, target
}

func (t *Table) text(info *debugInfo, entry *dwarf.Entry, attribute dwarf.Attr) string {
	field := entry.AttrField(attribute)
	if field == nil {
		return ""
	}
	if offset, ok := field.Val.(int64); ok && field.Class == dwarf.ClassStringAlt && info == t.main && t.supplement != nil {
		return string(elffile.CString(t.supplement.strings, uint64(offset), elffile.MaxSymbolName))
	}
	text, _ := field.Val.(string)
	return text[:min(len(text), elffile.MaxSymbolName)]
}

func number(entry *dwarf.Entry, attribute dwarf.Attr) int {
	value, _ := entry.Val(attribute).(int64)
	return int(value)
}
