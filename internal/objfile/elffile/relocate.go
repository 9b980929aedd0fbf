package elffile

import (
	"debug/elf"
	"errors"
	"fmt"
	"iter"
	"slices"
)

// Relocated returns a debug section of an object file, such as a kernel module, as it would be had
// each section been linked at its address in bases. A nil section has no bytes.
func (f *File) Relocated(section *elf.SectionHeader, bases map[elf.SectionIndex]uint64) ([]byte, error) {
	data, err := f.Data(section)
	at := slices.IndexFunc(f.Sections, func(s elf.SectionHeader) bool {
		return s.Type == elf.SHT_RELA && int(s.Info) < len(f.Sections) && &f.Sections[s.Info] == section //nolint:misspell // ELF spells it so
	})
	if err != nil || at < 0 {
		return data, err
	}
	if f.Class != elf.ELFCLASS64 {
		return nil, errors.New("not a 64-bit object file")
	}
	entries, err := f.Data(&f.Sections[at])
	if err != nil {
		return nil, err
	}
	symbols, err := f.Symbols(elf.SHT_SYMTAB)
	if err != nil {
		return nil, err
	}
	const entrySize = 24
	data = slices.Clone(data)
	for ; len(entries) >= entrySize; entries = entries[entrySize:] {
		offset, info, addend := little.Uint64(entries), little.Uint64(entries[8:]), little.Uint64(entries[16:])
		width := f.absoluteWidth(elf.R_TYPE64(info))
		if offset > uint64(len(data)) || uint64(len(data))-offset < width || int(elf.R_SYM64(info)) >= symbols.Len() {
			return nil, fmt.Errorf("a relocation lies outside %s", section.Name)
		}
		symbol := symbols.At(int(elf.R_SYM64(info)))
		switch value := bases[symbol.Section] + symbol.Value + addend; width {
		case 8:
			little.PutUint64(data[offset:], value)
		case 4:
			little.PutUint32(data[offset:], uint32(value))
		}
	}
	return data, nil
}

// absoluteWidth returns how many bytes a relocation sets. It returns zero for the kinds that are skipped,
// which only the locations of variables need.
func (f *File) absoluteWidth(kind uint32) uint64 {
	x86, arm := f.Machine == elf.EM_X86_64, f.Machine == elf.EM_AARCH64
	switch {
	case x86 && kind == uint32(elf.R_X86_64_64), arm && kind == uint32(elf.R_AARCH64_ABS64):
		return 8
	case x86 && kind == uint32(elf.R_X86_64_32), arm && kind == uint32(elf.R_AARCH64_ABS32):
		return 4
	}
	return 0
}

// RelativeRelocations yields the address of each word that the loader sets to an address in this file, and that address.
func (f *File) RelativeRelocations() iter.Seq2[uint64, uint64] {
	relative := uint64(elf.R_X86_64_RELATIVE)
	if f.Machine == elf.EM_AARCH64 {
		relative = uint64(elf.R_AARCH64_RELATIVE)
	}
	return func(yield func(address, value uint64) bool) {
		for _, name := range []string{".rela.dyn", ".rela"} { //nolint:misspell // ELF spells it so
			for entries := f.Raw(f.Section(name)); len(entries) >= 24; entries = entries[24:] {
				if little.Uint64(entries[8:]) == relative && !yield(little.Uint64(entries), little.Uint64(entries[16:])) {
					return
				}
			}
		}
	}
}
