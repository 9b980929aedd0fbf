package elffile

import (
	"debug/elf"
	"fmt"
)

// Limits on a symbol table. Chromium has about a million symbols, and template names reach tens of kilobytes.
const (
	MaxSymbols    = 8 << 20
	MaxSymbolName = 64 << 10
)

// Symbols is a symbol table, read in place.
type Symbols struct {
	entries, names []byte
	entrySize      int
}

// Symbol is an entry of a table.
type Symbol struct {
	Value, Size uint64
	NameOffset  uint32
	Section     elf.SectionIndex
	Type        elf.SymType
	Bind        elf.SymBind
}

// Len returns the number of entries.
func (t *Symbols) Len() int { return len(t.entries) / max(t.entrySize, 1) }

// At returns an entry.
func (t *Symbols) At(index int) Symbol {
	entry := t.entries[index*t.entrySize:][:t.entrySize]
	symbol := Symbol{NameOffset: little.Uint32(entry)}
	var info byte
	if t.entrySize == elf.Sym64Size {
		info, symbol.Section = entry[4], elf.SectionIndex(little.Uint16(entry[6:]))
		symbol.Value, symbol.Size = little.Uint64(entry[8:]), little.Uint64(entry[16:])
	} else {
		info, symbol.Section = entry[12], elf.SectionIndex(little.Uint16(entry[14:]))
		symbol.Value, symbol.Size = uint64(little.Uint32(entry[4:])), uint64(little.Uint32(entry[8:]))
	}
	symbol.Type, symbol.Bind = elf.ST_TYPE(info), elf.ST_BIND(info)
	return symbol
}

// Name returns a symbol's name, cut to limit bytes.
func (t *Symbols) Name(symbol Symbol, limit int) []byte {
	return CString(t.names, uint64(symbol.NameOffset), limit)
}

// Symbols returns the table of type SHT_SYMTAB or SHT_DYNSYM, which is empty if the file has none.
func (f *File) Symbols(kind elf.SectionType) (Symbols, error) {
	table := Symbols{entrySize: elf.Sym64Size}
	if f.Class == elf.ELFCLASS32 {
		table.entrySize = elf.Sym32Size
	}
	if kind == elf.SHT_DYNSYM && len(f.Sections) == 0 {
		f.findDynamicSymbols(&table)
	}
	for i := range f.Sections {
		if section := &f.Sections[i]; section.Type == kind && int(section.Link) < len(f.Sections) {
			table.entries, table.names = f.Raw(section), f.Raw(&f.Sections[section.Link])
			if table.entries == nil || table.names == nil {
				return Symbols{}, fmt.Errorf("%s lies outside the file", section.Name)
			}
			break
		}
	}
	if table.Len() > MaxSymbols {
		return Symbols{}, fmt.Errorf("%d symbols are over the limit of %d", table.Len(), MaxSymbols)
	}
	return table, nil
}

// findDynamicSymbols finds the table through the dynamic segment, as the loader does, so it needs no section headers.
func (f *File) findDynamicSymbols(table *Symbols) {
	segment := f.Segment(elf.PT_DYNAMIC)
	if segment == nil || f.Class != elf.ELFCLASS64 {
		return
	}
	var entries []byte
	var count uint64
	for tags := f.slice(segment.Off, min(segment.Filesz, 64<<10)); len(tags) >= 16; tags = tags[16:] {
		value := little.Uint64(tags[8:])
		switch elf.DynTag(little.Uint64(tags)) {
		case elf.DT_SYMTAB:
			entries = f.Memory(value)
		case elf.DT_STRTAB:
			table.names = f.Memory(value)
		case elf.DT_HASH:
			if hash := f.Memory(value); len(hash) >= 8 {
				count = uint64(little.Uint32(hash[4:]))
			}
		case elf.DT_GNU_HASH:
			if count == 0 {
				count = max(1, countInGNUHash(f.Memory(value)))
			}
		}
	}
	table.entries = entries[:min(count*elf.Sym64Size, uint64(len(entries)))]
}

// A GNU hash table does not store the number of symbols. The last symbol ends the hash chain that starts highest.
func countInGNUHash(hash []byte) uint64 {
	words := uint64(len(hash) / 4)
	word := func(i uint64) uint64 { return uint64(little.Uint32(hash[4*i:])) }
	if words < 4 {
		return 0
	}
	firstHashed, buckets := word(1), 4+2*word(2)
	chains := buckets + min(word(0), MaxSymbols)
	var last uint64
	for i := buckets; i < min(chains, words); i++ {
		last = max(last, word(i))
	}
	for ; last >= firstHashed && last < MaxSymbols && chains+last-firstHashed < words; last++ {
		if word(chains+last-firstHashed)&1 != 0 {
			return last + 1
		}
	}
	return 0
}
