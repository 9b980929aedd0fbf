// Package gopcln reads the function table that every Go binary since 1.18 keeps, even when stripped.
// debug/gosym reads neither inlined calls nor frame sizes.
package gopcln

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"sort"

	"github.com/kprof/kprof/internal/objfile/elffile"
)

const (
	magicGo118 = 0xfffffff0
	magicGo120 = 0xfffffff1
	headerSize = 72
)

var little = binary.LittleEndian

// Table never changes, so goroutines may share it. Use it inside its file's Guard.
type Table struct {
	file *elffile.File

	names, unitFiles, fileNames, values, functions []byte

	count        int
	quantum      uint64 // the size of the smallest instruction
	hasStartLine bool
	text         uint64
	funcData     uint64 // zero if it was not found, which costs the inlined calls
}

// New returns nil if the file has no table that it can read.
func New(file *elffile.File) *Table {
	if file.Class != elf.ELFCLASS64 {
		return nil
	}
	if section := file.Section(".gopclntab"); section != nil {
		return at(file, section.Addr)
	}
	// A position-independent binary may have the table in the middle of other data.
	if file.Section(".go.buildinfo") == nil {
		return nil
	}
	for _, name := range []string{".data.rel.ro.gopclntab", ".data.rel.ro"} {
		section := file.Section(name)
		data := file.Raw(section)
		for offset, tries := 0, 0; offset+headerSize <= len(data) && tries < 8; offset += 8 {
			if isHeader(data[offset:]) {
				if t := at(file, section.Addr+uint64(offset)); t != nil {
					return t
				}
				tries++
			}
		}
	}
	return nil
}

func isHeader(data []byte) bool {
	if len(data) < headerSize {
		return false
	}
	magic := little.Uint32(data)
	return (magic == magicGo118 || magic == magicGo120) && data[4]|data[5] == 0 && (data[6] == 1 || data[6] == 4) && data[7] == 8
}

func at(file *elffile.File, address uint64) *Table {
	data := file.Memory(address)
	if !isHeader(data) {
		return nil
	}
	word := func(i int) uint64 { return little.Uint64(data[8*i:]) }
	part := func(i int) []byte { return from(data, word(i)) }
	t := &Table{
		file: file, names: part(4), unitFiles: part(5), fileNames: part(6), values: part(7), functions: part(8),
		quantum: uint64(data[6]), hasStartLine: little.Uint32(data) == magicGo120,
	}
	if word(1) >= uint64(len(t.functions)/8) {
		return nil
	}
	t.count = int(word(1))

	module := findModuleData(file, address, address+word(4))
	if module == nil {
		return nil
	}
	t.text = little.Uint64(module[8*textWord:])
	t.findFuncData(module)
	return t
}

// Places in runtime.moduledata, in words. Where the function data's address lies differs by release.
const (
	textWord          = 22
	firstFuncDataWord = 38
	moduleDataWords   = 48
)

// runtime.moduledata starts with the addresses of the table and of its names.
func findModuleData(file *elffile.File, table, names uint64) []byte {
	start := little.AppendUint64(little.AppendUint64(nil, table), names)
	for _, name := range []string{".go.module", ".noptrdata", ".data"} {
		data := file.Raw(file.Section(name))
		if i := bytes.Index(data, start); i >= 0 && i+8*moduleDataWords <= len(data) {
			return data[i:]
		}
	}
	return relocatedModuleData(file, table, names)
}

// relocatedModuleData is for linkers such as lld, which leave a word as zero in the file if the loader will set it.
func relocatedModuleData(file *elffile.File, table, names uint64) []byte {
	for start, value := range file.RelativeRelocations() {
		if value != table {
			continue
		}
		module := make([]byte, 8*moduleDataWords)
		copy(module, file.Memory(start))
		for address, value := range file.RelativeRelocations() {
			if offset := address - start; offset <= uint64(len(module)-8) {
				little.PutUint64(module[offset:], value)
			}
		}
		if little.Uint64(module[8:]) == names {
			return module
		}
		break // only moduledata points at the table
	}
	return nil
}

// Func is a function of the table.
type Func struct {
	Start, End uint64

	table *Table
	entry []byte
}

// Find returns the function at an address.
func (t *Table) Find(address uint64) (Func, bool) {
	after := sort.Search(t.count+1, func(i int) bool { return t.start(i) > address })
	if after == 0 || after > t.count {
		return Func{}, false
	}
	f := t.function(after - 1)
	// C code linked into the binary may be listed, but has no frame sizes.
	return f, f.word(fieldFrameSizes) != 0
}

// Extent returns the range of addresses that holds all the functions.
func (t *Table) Extent() (start, end uint64) { return t.start(0), t.start(t.count) }

func (t *Table) start(i int) uint64 { return t.text + uint64(uint32At(t.functions, uint64(8*i))) }

func (t *Table) function(i int) Func {
	return Func{t.start(i), t.start(i + 1), t, from(t.functions, uint64(uint32At(t.functions, uint64(8*i+4))))}
}

func from(data []byte, offset uint64) []byte { return data[min(offset, uint64(len(data))):] }

// A read outside the table gives zero, which means "none" in all of the table's offsets.
func uint32At(data []byte, offset uint64) uint32 {
	data = from(data, offset)
	if len(data) < 4 {
		return 0
	}
	return little.Uint32(data)
}
