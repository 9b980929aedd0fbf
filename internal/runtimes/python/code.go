package python

import (
	"bytes"
	"slices"
	"strings"

	"github.com/kprof/kprof/internal/sampler/event"
)

// Code is a function, or the body of a module or a class.
type Code struct {
	Name, File string // Name is qualified from 3.11 on
	FirstLine  int

	minor int
	lines []byte
}

// NewCode keeps nothing of what it is given.
func NewCode(read *event.PythonCode) *Code {
	return &Code{Name: decode(read.Name), File: decode(read.File), FirstLine: read.FirstLine, minor: read.Minor, lines: bytes.Clone(read.Lines)}
}

// decode reads Latin-1, UCS-2 or UCS-4.
func decode(text event.PythonText) string {
	if text.Width != 1 && text.Width != 2 && text.Width != 4 {
		return ""
	}
	var decoded strings.Builder
	for character := range slices.Chunk(text.Bytes, text.Width) {
		var wide [4]byte
		copy(wide[:], character)
		decoded.WriteRune(rune(little.Uint32(wide[:])))
	}
	return decoded.String()
}

// Size is about how many bytes it holds.
func (c *Code) Size() int { return 128 + len(c.Name) + len(c.File) + len(c.lines) }

// IsShim reports whether it is the stub that CPython puts beneath an __init__ from 3.13, and leaves out of tracebacks.
func (c *Code) IsShim() bool { return c.Name == "__init__" && c.File == "__init__" }

// Line returns the line of the instruction at an offset of the bytecode, or zero if it has none or that is unknown.
// A frame that has not begun has a negative offset.
func (c *Code) Line(offset int) (line int) {
	switch {
	case offset < 0:
		line = c.FirstLine
	case c.minor == 9:
		line = c.lineBySteps(offset)
	case c.minor == 10:
		line = c.lineByRanges(offset)
	default:
		line = c.lineByLocations(offset)
	}
	return max(line, 0)
}

// lineBySteps reads co_lnotab: pairs of a step in the bytecode and the signed step in lines that begins there.
// Its end is not marked, so a table that may have been cut short says nothing of what comes after it.
func (c *Code) lineBySteps(offset int) int {
	line, at := c.FirstLine, 0
	for table := c.lines; len(table) >= 2; table = table[2:] {
		at += int(table[0])
		if at > offset {
			return line
		}
		line += int(int8(table[1]))
	}
	if len(c.lines) >= maxLines {
		return 0
	}
	return line
}

// lineByRanges reads 3.10's co_linetable: pairs of a range's length and its signed step in lines.
func (c *Code) lineByRanges(offset int) int {
	const noLine = -128
	line, end := c.FirstLine, 0
	for table := c.lines; len(table) >= 2; table = table[2:] {
		step := int(int8(table[1]))
		end += int(table[0])
		if step == noLine && end > offset {
			return 0
		} else if step != noLine {
			line += step
		}
		if end > offset {
			return line
		}
	}
	return 0
}

// lineByLocations reads the table of 3.11 and later. Only the first byte of an entry has its top bit set.
// That byte holds the entry's form, and how many instructions of two bytes it covers.
func (c *Code) lineByLocations(offset int) int {
	const firstOneLineForm, noColumnsForm, noLineForm = 10, 13, 15
	line, end := c.FirstLine, 0
	for i, first := range c.lines {
		if first&0x80 == 0 {
			continue
		}
		form := int(first >> 3 & 15)
		switch {
		case form == noLineForm:
		case form >= noColumnsForm:
			step, ok := signedVarint(c.lines[i+1:])
			if !ok {
				return 0
			}
			line += step
		case form >= firstOneLineForm:
			line += form - firstOneLineForm
		}
		end += 2 * (int(first&7) + 1)
		if end > offset && form == noLineForm {
			return 0
		} else if end > offset {
			return line
		}
	}
	return 0
}

// signedVarint reads six bits a byte, the lowest first. The lowest bit of all is the sign.
func signedVarint(table []byte) (value int, ok bool) {
	const more, maxBytes = 0x40, 6
	for i, b := range table[:min(len(table), maxBytes)] {
		value |= int(b&(more-1)) << (6 * i)
		if b&more == 0 {
			return (1 - 2*(value&1)) * (value >> 1), true
		}
	}
	return 0, false
}
