package user

import (
	"bytes"
	"unicode/utf8"

	"github.com/kprof/kprof/internal/symtab"
)

// dumpCode is the name and lines of one piece of code.
type dumpCode struct {
	span  jitSpan
	name  string
	lines []dumpLine
}

type dumpLine struct {
	offset uint64
	line   int
	file   []byte
}

func readDumpCode(file JITFile, span jitSpan, load dumpLoad) dumpCode {
	name, _, _ := bytes.Cut(readUpTo(file, load.name, maxJITName), []byte{0})
	code := dumpCode{span: span, name: string(name)}
	header := readUpTo(file, load.lines, linesSize)
	if load.lines == 0 || len(header) < linesSize {
		return code
	}
	size, start, count := int64(little.Uint32(header[4:])), little.Uint64(header[16:]), little.Uint64(header[24:])
	if size < linesSize || size > maxDumpLines {
		return code
	}
	entries := readUpTo(file, load.lines+linesSize, size-linesSize)
	if count == 0 || count > uint64(len(entries)/lineEntrySize) {
		return code
	}
	// V8 and LLVM add the size of the ELF header that perf inject puts before the code.
	const elfHeaderSize = 64
	if little.Uint64(entries) >= start+elfHeaderSize {
		start += elfHeaderSize
	}
	code.lines = parseDumpLines(entries, int(count), start, span.size, 0)
	// Node.js 20 writes freed memory, zeros and all, for a file's name. The entries can still be found if they are of one length.
	const padding = 7
	for stride := len(entries) / int(count); code.lines == nil && stride > lineEntrySize && stride*int(count) >= len(entries)-padding; stride-- {
		code.lines = parseDumpLines(entries, int(count), start, span.size, stride)
	}
	return code
}

// An entry is an address, a line and a column, and then a file's name, in which the byte 255 stands for the name before.
const lineEntrySize = 16

// parseDumpLines returns nil unless all entries lie in the code. With a stride, it passes over the names.
func parseDumpLines(entries []byte, count int, start uint64, size uint32, stride int) (lines []dumpLine) {
	var path []byte
	for range count {
		if len(entries) <= lineEntrySize || little.Uint64(entries)-start > uint64(size) {
			return nil
		}
		name, rest, _ := bytes.Cut(entries[lineEntrySize:], []byte{0})
		switch {
		case stride != 0:
			rest = entries[stride:]
		case len(name) <= maxJITName && utf8.Valid(name):
			path = name
		case string(name) != "\xff":
			path = nil
		}
		lines, entries = append(lines, dumpLine{little.Uint64(entries) - start, int(little.Uint32(entries[8:])), path}), rest
	}
	return lines
}

func (c *dumpCode) symbol(address uint64) symtab.Symbol {
	symbol := symtab.Symbol{Name: c.name, Start: c.span.start, Size: uint64(c.span.size), Verbatim: true}
	var nearest *dumpLine
	for i := range c.lines {
		if l := &c.lines[i]; l.offset <= address-c.span.start && (nearest == nil || l.offset >= nearest.offset) {
			nearest = l
		}
	}
	if nearest != nil {
		symbol.Lines = []symtab.Line{{File: string(nearest.file), Line: nearest.line}}
	}
	return symbol
}
