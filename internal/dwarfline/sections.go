package dwarfline

import (
	"debug/dwarf"
	"debug/elf"
	"errors"

	"github.com/kprof/kprof/internal/elffile"
)

// debugInfo is the DWARF sections of one file.
type debugInfo struct {
	file    *elffile.File // keeps the mapping alive
	data    *dwarf.Data   // nil in a supplement that holds only strings
	strings []byte
}

func loadDebugInfo(file *elffile.File, bases map[elf.SectionIndex]uint64) (*debugInfo, error) {
	read := file.Data
	if file.Type == elf.ET_REL && bases != nil {
		read = func(section *elf.SectionHeader) ([]byte, error) { return file.Relocated(section, bases) }
	}
	var failure error
	section := func(name string) []byte {
		data, err := read(file.Section(name))
		if failure == nil {
			failure = err
		}
		return data
	}
	info := &debugInfo{file: file, strings: section(".debug_str")}
	entries := section(".debug_info")
	if len(entries) == 0 {
		return info, failure
	}
	abbreviations, lines, ranges := section(".debug_abbrev"), section(".debug_line"), section(".debug_ranges")
	if failure != nil {
		return nil, failure
	}
	var err error
	if info.data, err = dwarf.New(abbreviations, nil, nil, entries, lines, nil, ranges, info.strings); err != nil {
		return nil, err
	}
	for _, name := range []string{".debug_addr", ".debug_line_str", ".debug_str_offsets", ".debug_rnglists"} {
		if err := info.data.AddSection(name, section(name)); err != nil {
			return nil, err
		}
	}
	return info, failure
}

func (d *debugInfo) entryAt(offset dwarf.Offset) (*dwarf.Entry, error) {
	if d == nil || d.data == nil {
		return nil, errors.New("the supplementary debug file is missing")
	}
	reader := d.data.Reader()
	reader.Seek(offset)
	entry, err := reader.Next()
	if err == nil && entry == nil {
		err = errors.New("a reference points past the DWARF")
	}
	return entry, err
}
