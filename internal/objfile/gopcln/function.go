package gopcln

import (
	"encoding/binary"
	"math"

	"github.com/kprof/kprof/internal/objfile/elffile"
)

// These are the indexes of fields of runtime._func, in 32-bit words.
const (
	fieldName       = 1
	fieldFrameSizes = 4
	fieldFiles      = 5
	fieldLines      = 6
	fieldTableCount = 7
	fieldUnit       = 8
	fieldStartLine  = 9 // since Go 1.20
)

const maxValueTable = 1 << 20

func (f Func) word(i uint64) uint32 { return uint32At(f.entry, 4*i) }

// The word of flags is the last before the lists of tables and data.
func (f Func) flagsField() uint64 {
	if f.table.hasStartLine {
		return fieldStartLine + 1
	}
	return fieldStartLine
}

// Name returns the function's full name.
func (f Func) Name() string { return f.table.name(f.word(fieldName)) }

func (t *Table) name(offset uint32) string {
	return string(elffile.CString(t.names, uint64(offset), elffile.MaxSymbolName))
}

// StartsStack reports whether a goroutine or thread begins in this function.
func (f Func) StartsStack() bool { return f.word(f.flagsField())>>8&1 != 0 }

// SwitchesStack reports whether the function sets the stack pointer in ways that FrameSize does not know.
func (f Func) SwitchesStack() bool { return f.word(f.flagsField())>>8&2 != 0 }

// FrameSize returns how far the stack has grown at an address since the function's entry, and where that ends.
func (f Func) FrameSize(address uint64) (size int32, until uint64, ok bool) {
	return f.valueAt(f.word(fieldFrameSizes), address)
}

// A pc-value table is pairs of varints: a zigzag-encoded change in the value, and the length of code that has it.
func (f Func) valueAt(offset uint32, address uint64) (value int32, until uint64, ok bool) {
	data := from(f.table.values, uint64(offset))
	data = data[:min(len(data), maxValueTable)]
	value, until = -1, f.Start
	for offset != 0 {
		change, n := binary.Varint(data)
		if n <= 0 || change == 0 && until != f.Start {
			break
		}
		run, m := binary.Uvarint(data[n:])
		if m <= 0 {
			break
		}
		data = data[n+m:]
		value += int32(change)
		until += run * f.table.quantum
		if address < until {
			return value, until, true
		}
	}
	return -1, 0, false
}

func (f Func) place(address uint64) (file string, line int) {
	t := f.table
	if index, _, ok := f.valueAt(f.word(fieldFiles), address); ok && index >= 0 {
		if offset := uint32At(t.unitFiles, 4*(uint64(f.word(fieldUnit))+uint64(index))); offset != math.MaxUint32 {
			file = string(elffile.CString(t.fileNames, uint64(offset), elffile.MaxSymbolName))
		}
	}
	number, _, _ := f.valueAt(f.word(fieldLines), address)
	return file, int(max(number, 0))
}
