package dwarfline

import (
	"debug/dwarf"
	"errors"
	"io"
	"path"
	"sort"
)

// A line table of a very large source file has about a million rows.
const maxRows = 16 << 20

// unit is what one compilation unit says of its code.
type unit struct {
	table     *Table
	offset    dwarf.Offset
	err       error
	plainC    bool
	files     []*dwarf.LineFile
	sequences spans[[]row]
	functions spans[dwarf.Offset]
	current   *scope
}

type row struct {
	address uint64
	file    *dwarf.LineFile
	line    int
}

func (u *unit) read() error {
	reader := u.table.main.data.Reader()
	reader.Seek(u.offset)
	root, err := reader.Next()
	if root == nil {
		return err
	}
	u.plainC = isPlainC(root)
	if err := u.readLines(root); err != nil {
		return err
	}
	if root.Children {
		err = u.readFunctions(reader)
	}
	u.functions.sort()
	return err
}

func (u *unit) readLines(root *dwarf.Entry) error {
	// With dwz the folder's name may be in the supplement, where debug/dwarf does not look.
	if field := root.AttrField(dwarf.AttrCompDir); field != nil {
		field.Val = u.table.text(u.table.main, root, dwarf.AttrCompDir)
	}
	reader, err := u.table.main.data.LineReader(root)
	if reader == nil {
		return err
	}
	var rows []row
	var entry dwarf.LineEntry
	for range maxRows {
		if err := reader.Next(&entry); errors.Is(err, io.EOF) {
			u.files = reader.Files()
			u.mendPaths(root)
			u.sequences.sort()
			return nil
		} else if err != nil {
			return err
		}
		if !entry.EndSequence {
			rows = append(rows, row{entry.Address, entry.File, entry.Line})
		} else if len(rows) > 0 {
			u.sequences.addAll([][2]uint64{{rows[0].address, entry.Address}}, rows)
			rows = rows[len(rows):]
		}
	}
	return errors.New("a line table is over the limit of 16 million rows")
}

// mendPaths corrects debug/dwarf on DWARF 5. It joins the unit's folder to an absolute name, which clang gives
// the unit's own file, and does not join it to other relative folders.
func (u *unit) mendPaths(root *dwarf.Entry) {
	name, folder := u.table.text(u.table.main, root, dwarf.AttrName), u.table.text(u.table.main, root, dwarf.AttrCompDir)
	for _, file := range u.files {
		switch {
		case file == nil:
		case path.IsAbs(name) && file.Name == path.Join(folder, name):
			file.Name = name
		case path.IsAbs(folder) && !path.IsAbs(file.Name):
			file.Name = path.Join(folder, file.Name)
		}
	}
}

// readFunctions notes where each function with code is described, and reads none of their bodies.
func (u *unit) readFunctions(reader *dwarf.Reader) error {
	for depth := 1; depth > 0; {
		entry, err := reader.Next()
		if entry == nil {
			return err
		}
		switch entry.Tag {
		case 0:
			depth--
			continue
		case dwarf.TagCompileUnit, dwarf.TagPartialUnit:
			return nil
		case dwarf.TagSubprogram:
			ranges, _ := u.table.main.data.Ranges(entry)
			u.functions.addAll(ranges, entry.Offset)
		}
		if entry.Children && u.mayHoldFunctions(entry) {
			depth++
		} else {
			reader.SkipChildren()
		}
	}
	return nil
}

func (u *unit) mayHoldFunctions(entry *dwarf.Entry) bool {
	switch entry.Tag {
	case dwarf.TagNamespace, dwarf.TagModule:
		return true
	case dwarf.TagSubprogram, dwarf.TagLexDwarfBlock, dwarf.TagClassType, dwarf.TagStructType, dwarf.TagUnionType, dwarf.TagEnumerationType:
		// Lambdas and methods are described inside these. C has neither, and skipping them halves the work.
		return !u.plainC
	}
	return false
}

func (u *unit) lookup(address uint64) ([]Line, error) {
	var innermost Line
	if rows, ok := u.sequences.find(address); ok {
		if after := sort.Search(len(rows), func(i int) bool { return rows[i].address > address }); after > 0 {
			innermost.File, innermost.Line = fileName(rows[after-1].file), rows[after-1].line
		}
	}
	offset, ok := u.functions.find(address)
	if !ok {
		if innermost.File == "" {
			return nil, nil
		}
		return []Line{innermost}, nil // assembly has lines but no functions
	}
	if u.current == nil || u.current.entry.Offset != offset {
		function, err := u.readScopes(offset)
		if err != nil {
			return nil, err
		}
		u.current = function
	}
	return u.linesIn(u.current, address, innermost), nil
}

func fileName(file *dwarf.LineFile) string {
	if file == nil {
		return ""
	}
	return file.Name
}

func isPlainC(root *dwarf.Entry) bool {
	const c89, c, c99, c11, c17 = 0x01, 0x02, 0x0c, 0x1d, 0x2c
	switch number(root, dwarf.AttrLanguage) {
	case c89, c, c99, c11, c17:
		return true
	}
	return false
}
