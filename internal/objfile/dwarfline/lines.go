package dwarfline

import (
	"errors"
	"path"
	"sort"

	"github.com/kprof/kprof/internal/objfile/cursor"
)

// A program that was compiled as a whole has a few million rows in one table.
const (
	maxRows  = 8 << 20
	maxFiles = 1 << 18
)

// lineTable is a unit's map from address to file and line.
type lineTable struct {
	header // the unit's, with the table's own version and size of offsets
	folder string
	// Paths are put together only when they are asked for.
	folders, files []pathEntry
	sequences      spans[[]row]
}

type pathEntry struct {
	name   value
	folder uint64
}

type row struct {
	address    uint64
	file, line uint32
}

// lineProgram is how a table's opcodes are to be read.
type lineProgram struct {
	instructionSize, lineRange, firstSpecial uint64
	lineBase                                 int64
	operandCounts                            []byte
}

func readLineTable(root *entry) (*lineTable, error) {
	t := &lineTable{header: *root.unit, folder: root.text(attrFolder)}
	if !root.has(attrLines) {
		return t, nil
	}
	all := cursor.At(t.lines, root.number(attrLines))
	length, offsetSize := all.Length()
	c := all.Sub(length)
	t.offsetSize, t.version = offsetSize, c.Unsigned(2)
	if t.version >= 5 {
		c.Take(2) // the sizes of an address and a segment
	}
	head := c.Sub(c.Unsigned(offsetSize))
	program := lineProgram{instructionSize: head.Unsigned(1)}
	if t.version >= 4 {
		head.Take(1) // operations in an instruction
	}
	head.Take(1) // whether a row starts as a statement
	program.lineBase, program.lineRange, program.firstSpecial = head.Signed(1), head.Unsigned(1), head.Unsigned(1)
	program.operandCounts = head.Take(program.firstSpecial - 1)
	if t.version >= 5 {
		t.folders, t.files = t.readDescribedPaths(&head), t.readDescribedPaths(&head)
	} else {
		t.folders, t.files = t.readPlainPaths(&head, false), t.readPlainPaths(&head, true)
	}
	if head.Err != nil || program.lineRange == 0 {
		return nil, errors.New("a line table's header is broken")
	}
	t.run(&c, &program)
	t.sequences.sort()
	return t, c.Err
}

// Before DWARF 5 the lists count from one.
func (t *lineTable) readPlainPaths(c *cursor.Cursor, areFiles bool) []pathEntry {
	paths := make([]pathEntry, 1)
	for len(c.Data) > 0 && c.Data[0] != 0 && len(paths) < maxFiles {
		p := pathEntry{name: t.readValue(c, value{form: formString})}
		t.budget.spend(4, c)
		if areFiles {
			p.folder, _, _ = c.ULEB(), c.ULEB(), c.ULEB()
		}
		paths = append(paths, p)
	}
	c.Take(1)
	return paths
}

func (t *lineTable) readDescribedPaths(c *cursor.Cursor) (paths []pathEntry) {
	const contentPath, contentFolder = 1, 2
	formats := make([][2]uint64, c.Unsigned(1))
	for i := range formats {
		formats[i] = [2]uint64{c.ULEB(), c.ULEB()}
	}
	count := c.ULEB()
	if count > maxFiles {
		c.Fail(errors.New("too many files"))
	}
	for ; count > 0 && c.Err == nil; count-- {
		var p pathEntry
		for _, format := range formats {
			switch v := t.readValue(c, value{form: format[1]}); format[0] {
			case contentPath:
				p.name = v
			case contentFolder:
				p.folder = v.number
			}
		}
		paths = append(paths, p)
		t.budget.spend(1+len(formats), c)
	}
	return paths
}

func (t *lineTable) run(c *cursor.Cursor, p *lineProgram) {
	var rows []row
	now, count := row{file: 1, line: 1}, 0
	emit := func() {
		rows, count = append(rows, now), count+1
		if count > maxRows {
			c.Fail(errors.New("a line table is over the limit of 8 million rows"))
		}
	}
	for t.budget.spend(len(c.Data), c); len(c.Data) > 0; {
		switch opcode := c.Unsigned(1); {
		case opcode >= p.firstSpecial:
			now.address += (opcode - p.firstSpecial) / p.lineRange * p.instructionSize
			now.line += uint32(p.lineBase + int64((opcode-p.firstSpecial)%p.lineRange))
			emit()
		case opcode == 0:
			switch extended := c.Sub(c.ULEB()); extended.Unsigned(1) {
			case 1: // end_sequence
				if len(rows) > 0 {
					t.sequences.addAll([][2]uint64{{rows[0].address, now.address}}, rows)
				}
				rows, now = rows[len(rows):], row{file: 1, line: 1}
			case 2: // set_address
				now.address = extended.Unsigned(uint64(len(extended.Data)))
			}
		case opcode == 1: // copy
			emit()
		case opcode == 2: // advance_pc
			now.address += c.ULEB() * p.instructionSize
		case opcode == 3: // advance_line
			now.line += uint32(c.SLEB())
		case opcode == 4: // set_file
			now.file = uint32(c.ULEB())
		case opcode == 8: // const_add_pc
			now.address += (255 - p.firstSpecial) / p.lineRange * p.instructionSize
		case opcode == 9: // fixed_advance_pc
			now.address += c.Unsigned(2)
		default:
			for range p.operandCounts[opcode-1] {
				c.ULEB()
			}
		}
	}
}

func (t *lineTable) find(address uint64) (line Line) {
	rows, _ := t.sequences.find(address)
	if after := sort.Search(len(rows), func(i int) bool { return rows[i].address > address }); after > 0 {
		line.File, line.Line = t.file(uint64(rows[after-1].file)), int(rows[after-1].line)
	}
	return line
}

func (t *lineTable) file(index uint64) string {
	const maxPath = 4096
	if index >= uint64(len(t.files)) || t.files[index].name.form == 0 {
		return ""
	}
	file := t.files[index]
	name := t.textOf(file.name, t.lines)
	// Folder zero is the unit's own, which is joined below.
	if !path.IsAbs(name) && file.folder > 0 && file.folder < uint64(len(t.folders)) {
		name = path.Join(t.textOf(t.folders[file.folder].name, t.lines), name)
	}
	if !path.IsAbs(name) {
		name = path.Join(t.folder, name)
	}
	return name[:min(len(name), maxPath)]
}
