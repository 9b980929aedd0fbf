package user

import (
	"bytes"
	"cmp"
	"debug/elf"
	"math"
	"slices"
	"sort"

	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/symtab"
)

const (
	maxAliases = 32
	// A function may hold labels and small functions of its own, which come after it in the index.
	maxNested = 64
)

// functionIndex is the function symbols of several tables in address order. Names stay in their files until asked for.
type functionIndex struct {
	tables    []symbolTable
	functions []indexedFunction
}

type symbolTable struct {
	elffile.Symbols
	file *elffile.File
}

type indexedFunction struct {
	start uint64
	size  uint32
	// The low bits are the symbol's index and the rest its table's, to keep an entry at 16 bytes.
	place uint32
}

const indexBits = 24

func (x *functionIndex) addDynamic(file *elffile.File) error { return x.add(file, elf.SHT_DYNSYM) }
func (x *functionIndex) addStatic(file *elffile.File) error  { return x.add(file, elf.SHT_SYMTAB) }

func (x *functionIndex) add(file *elffile.File, kind elf.SectionType) error {
	symbols, err := file.Symbols(kind)
	if err != nil {
		return err
	}
	table, number := symbolTable{symbols, file}, uint32(len(x.tables))
	x.tables = append(x.tables, table)
	x.functions = slices.Grow(x.functions, symbols.Len())
	for i := range symbols.Len() {
		if symbol := symbols.At(i); table.isFunction(symbol) {
			x.functions = append(x.functions, indexedFunction{symbol.Value, uint32(min(symbol.Size, math.MaxUint32)), number<<indexBits | uint32(i)})
		}
	}
	return nil
}

func (t symbolTable) section(symbol elffile.Symbol) *elf.SectionHeader {
	if int(symbol.Section) >= len(t.file.Sections) {
		return nil
	}
	return &t.file.Sections[symbol.Section]
}

func (t symbolTable) isFunction(symbol elffile.Symbol) bool {
	if symbol.Section == elf.SHN_UNDEF || symbol.Value == 0 {
		return false
	}
	if symbol.Type != elf.STT_NOTYPE {
		return symbol.Type == elf.STT_FUNC || symbol.Type == elf.STT_GNU_IFUNC
	}
	// Assembly often leaves the type out. Its local labels, and arm64's $x and $d, are no functions.
	section := t.section(symbol)
	if section == nil || section.Flags&elf.SHF_EXECINSTR == 0 || symbol.Value-section.Addr >= section.Size {
		return false
	}
	name := t.Name(symbol, 64)
	return len(name) > 0 && name[0] != '$' && !bytes.ContainsRune(name, '.')
}

func (x *functionIndex) sort() {
	slices.SortFunc(x.functions, func(a, b indexedFunction) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.size, b.size))
	})
}

func (x *functionIndex) symbol(f indexedFunction) (symbolTable, elffile.Symbol) {
	table := x.tables[f.place>>indexBits]
	return table, table.At(int(f.place & (1<<indexBits - 1)))
}

// find returns no name for an address in no function. sized is false if the function's end is only assumed.
func (x *functionIndex) find(address uint64) (symbol symtab.Symbol, sized bool) {
	after := sort.Search(len(x.functions), func(i int) bool { return x.functions[i].start > address })
	for i := after - 1; i >= max(0, after-maxNested); i-- {
		if f := x.functions[i]; address-f.start < uint64(f.size) {
			return symtab.Symbol{Name: x.bestName(i, address), Start: f.start, Size: uint64(f.size)}, true
		}
	}
	// The largest of equal starts comes last, so size zero means that none of them has a size.
	if after == 0 || x.functions[after-1].size != 0 {
		return symtab.Symbol{}, false
	}
	last := x.functions[after-1]
	table, entry := x.symbol(last)
	end := last.start
	if section := table.section(entry); section != nil {
		end = section.Addr + section.Size
	}
	if after < len(x.functions) {
		end = min(end, x.functions[after].start)
	}
	if address >= end {
		return symtab.Symbol{}, false
	}
	return symtab.Symbol{Name: x.bestName(after-1, address), Start: last.start, Size: end - last.start}, false
}

// bestName picks the public name among the aliases that end at index last.
func (x *functionIndex) bestName(last int, address uint64) string {
	var best alias
	for i := last; i >= max(0, last-maxAliases) && x.functions[i].start == x.functions[last].start; i-- {
		if f := x.functions[i]; f.size != 0 && address-f.start >= uint64(f.size) {
			continue
		}
		table, symbol := x.symbol(x.functions[i])
		next := alias{table.Name(symbol, elffile.MaxSymbolName), symbol}
		if len(next.name) > 0 && (best.name == nil || next.compare(best) < 0) {
			best = next
		}
	}
	return string(best.name)
}

// ifuncAt returns the name of the ifunc whose resolver starts at an address, or else the resolver's own, or "".
func (x *functionIndex) ifuncAt(address uint64) string {
	var best alias
	first := sort.Search(len(x.functions), func(i int) bool { return x.functions[i].start >= address })
	for i := first; i < min(len(x.functions), first+maxAliases) && x.functions[i].start == address; i++ {
		table, symbol := x.symbol(x.functions[i])
		next := alias{table.Name(symbol, elffile.MaxSymbolName), symbol}
		if best.name == nil || next.Type == best.Type && next.compare(best) < 0 || next.Type != best.Type && next.Type == elf.STT_GNU_IFUNC {
			best = next
		}
	}
	return string(best.name)
}

type alias struct {
	name []byte
	elffile.Symbol
}

func (a alias) compare(b alias) int {
	rankA, rankB := a.rank(), b.rank()
	return cmp.Or(slices.Compare(rankA[:], rankB[:]), bytes.Compare(a.name, b.name))
}

// The lowest rank is the name that a programmer would write: typed, exported, with no underscores before it, and short.
func (a alias) rank() [4]int {
	name, _, _ := bytes.Cut(a.name, []byte("@"))
	rank := [4]int{2: len(name) - len(bytes.TrimLeft(name, "_")), 3: len(name)}
	if bytes.HasPrefix(name, []byte("__vdso_")) {
		rank[2] = -1 // its plain alias would look like the C library's function that calls it
	}
	if a.Type == elf.STT_NOTYPE {
		rank[0] = 1
	}
	if a.Bind == elf.STB_LOCAL {
		rank[1] = 1
	}
	return rank
}
