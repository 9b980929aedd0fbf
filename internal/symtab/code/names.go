package code

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"slices"
	"sort"
	"strings"

	"github.com/kprof/kprof/internal/objfile/disasm"
	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/symtab"
	"github.com/kprof/kprof/internal/symtab/user"
)

const relocationSize = 24

// names names the functions, variables and GOT slots of a linked file.
type names struct {
	file      *elffile.File
	functions *user.Binary
	variables []variable // by address
	slots     map[uint64]slot
}

type variable struct {
	name        string
	start, size uint64
}

// slot is what the dynamic linker puts in a word: the address of another file's symbol, or one in this file.
type slot struct {
	symbol  string
	address uint64
}

// newNames takes a debug file that may be nil.
func newNames(file, debug *elffile.File, options user.BinaryOptions) *names {
	n := &names{file: file, functions: user.NewBinary(file, options), slots: map[uint64]slot{}}
	// Damaged tables lose only names, and the lookup of functions warns of them.
	_ = file.Guard(n.readSlots)
	_ = file.Guard(func() error { return n.readVariables(file, elf.SHT_DYNSYM) })
	static := cmp.Or(debug, file)
	_ = static.Guard(func() error { return n.readVariables(static, elf.SHT_SYMTAB) })
	// Of a variable's aliases the last is used, so the shortest goes there.
	slices.SortFunc(n.variables, func(a, b variable) int { return cmp.Or(cmp.Compare(a.start, b.start), len(b.name)-len(a.name)) })
	return n
}

func (n *names) readVariables(file *elffile.File, kind elf.SectionType) error {
	symbols, err := file.Symbols(kind)
	for i := range symbols.Len() {
		if s := symbols.At(i); s.Type == elf.STT_OBJECT && s.Section != elf.SHN_UNDEF && s.Size > 0 {
			n.variables = append(n.variables, variable{string(symbols.Name(s, maxName)), s.Value, s.Size})
		}
	}
	return err
}

// maxName bounds the memory that a table of many overlapping names can take.
const maxName = 511

func (n *names) readSlots() error {
	symbols, err := n.file.Symbols(elf.SHT_DYNSYM)
	var tables []*elf.SectionHeader
	for _, name := range []string{".got", ".got.plt"} {
		if section := n.file.Section(name); section != nil {
			tables = append(tables, section)
		}
	}
	for _, name := range []string{".rela.plt", ".rela.dyn"} {
		for entries := n.file.Raw(n.file.Section(name)); len(entries) >= relocationSize; entries = entries[relocationSize:] {
			r := readRelocation(entries)
			// A pointer anywhere else may be changed by the program.
			if !slices.ContainsFunc(tables, func(s *elf.SectionHeader) bool { return r.offset-s.Addr < s.Size }) {
				continue
			}
			if r.symbol != 0 && r.symbol < symbols.Len() {
				n.slots[r.offset] = slot{symbol: string(symbols.Name(symbols.At(r.symbol), maxName))}
			} else if isRelative(n.file.Machine, r.kind) {
				n.slots[r.offset] = slot{address: r.addend}
			}
		}
	}
	return err
}

type relocation struct {
	offset, addend uint64
	kind           uint32
	symbol         int
}

func readRelocation(entry []byte) relocation {
	little := binary.LittleEndian
	return relocation{offset: little.Uint64(entry), kind: little.Uint32(entry[8:]), symbol: int(little.Uint32(entry[12:])), addend: little.Uint64(entry[16:])}
}

func isRelative(machine elf.Machine, kind uint32) bool {
	if machine == elf.EM_AARCH64 {
		return kind == uint32(elf.R_AARCH64_RELATIVE) || kind == uint32(elf.R_AARCH64_IRELATIVE)
	}
	return kind == uint32(elf.R_X86_64_RELATIVE) || kind == uint32(elf.R_X86_64_IRELATIVE)
}

// target names the target of an instruction whose addresses are slide above the file's.
func (n *names) target(in *disasm.Instruction, slide uint64) Target {
	if !in.HasTarget {
		return Target{}
	}
	address := in.Target - slide
	if name := n.inSlot(address); name != "" {
		return Target{Symbol: name + GOTSuffix}
	}
	if target := n.at(address); target.Symbol != "" || !in.Direct {
		return target
	}
	// A stub for a function that is chosen at load time, such as the C library's memcpy, has no symbol.
	if n.isStub(address) {
		stub, _ := copyOut(n.file, 16, func() []byte { return n.file.Memory(address) })
		for _, step := range disasm.Decode(n.file.Machine, stub, address, nil) {
			if name := n.inSlot(step.Target); step.HasTarget && name != "" {
				return Target{Symbol: name + symtab.PLTSuffix}
			}
		}
	}
	// This is the name that a profile gives to such code.
	if symbol := n.functions.Lookup(address); symbol.Size != 0 {
		return Target{Symbol: symbol.Name, Offset: address - symbol.Start}
	}
	return Target{}
}

func (n *names) isStub(address uint64) bool {
	return slices.ContainsFunc(n.file.Sections, func(s elf.SectionHeader) bool {
		return address-s.Addr < s.Size && (strings.HasPrefix(s.Name, ".plt") || s.Name == ".iplt")
	})
}

func (n *names) inSlot(address uint64) string {
	s := n.slots[address]
	if s.address != 0 {
		if target := n.at(s.address); target.Offset == 0 {
			return target.Symbol
		}
	}
	return s.symbol
}

// at names the variable or the function at an address.
func (n *names) at(address uint64) Target {
	if i := sort.Search(len(n.variables), func(i int) bool { return n.variables[i].start > address }) - 1; i >= 0 {
		if v := n.variables[i]; address-v.start < v.size {
			return Target{Symbol: v.name, Offset: address - v.start}
		}
	}
	if symbol := n.functions.Lookup(address); symbol.Name != symtab.Unnamed(n.file.Name, symbol.Start) {
		return Target{Symbol: symbol.Name, Offset: address - symbol.Start}
	}
	return Target{}
}
