package elffile

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
)

// The headers are parsed here because debug/elf rejects a file for one bad section header, and copies names without bound.
const (
	maxSegments    = 2048
	maxSections    = 1 << 14
	maxSectionName = 128
)

var little = binary.LittleEndian

func (f *File) parse() error {
	if !bytes.HasPrefix(f.data, []byte(elf.ELFMAG)) || len(f.data) < elf.EI_NIDENT {
		return ErrNotELF
	}
	f.Class = elf.Class(f.data[elf.EI_CLASS])
	if elf.Data(f.data[elf.EI_DATA]) != elf.ELFDATA2LSB || f.Class != elf.ELFCLASS32 && f.Class != elf.ELFCLASS64 {
		return errors.New("not a little-endian ELF file of 32 or 64 bits")
	}
	header, ok := f.fileHeader()
	if !ok {
		return errors.New("the ELF header is cut short")
	}
	f.Machine, f.Type, f.Entry = elf.Machine(header.Machine), elf.Type(header.Type), header.Entry

	if header.Phnum > maxSegments {
		return fmt.Errorf("%d program headers are over the limit of %d", header.Phnum, maxSegments)
	}
	for i := range uint64(header.Phnum) {
		segment, ok := f.programHeader(header.Phoff + i*uint64(header.Phentsize))
		if !ok {
			return errors.New("the program headers lie outside the file")
		}
		f.Segments = append(f.Segments, segment)
	}
	if header.Shoff != 0 {
		f.Sections, f.Damage = f.sectionHeaders(&header)
	}
	f.findBuildID()
	f.fingerprint = f.sumEnds()
	return nil
}

func (f *File) decode(offset uint64, into any) bool {
	_, err := binary.Decode(f.data[min(offset, uint64(len(f.data))):], little, into)
	return err == nil
}

func (f *File) fileHeader() (header elf.Header64, ok bool) {
	if f.Class == elf.ELFCLASS64 {
		ok = f.decode(0, &header)
		return header, ok
	}
	var h elf.Header32
	ok = f.decode(0, &h)
	return elf.Header64{
		Type: h.Type, Machine: h.Machine, Entry: uint64(h.Entry),
		Phoff: uint64(h.Phoff), Phentsize: h.Phentsize, Phnum: h.Phnum,
		Shoff: uint64(h.Shoff), Shentsize: h.Shentsize, Shnum: h.Shnum, Shstrndx: h.Shstrndx,
	}, ok
}

func (f *File) programHeader(offset uint64) (elf.ProgHeader, bool) {
	var p elf.Prog64
	var ok bool
	if f.Class == elf.ELFCLASS64 {
		ok = f.decode(offset, &p)
	} else {
		var n elf.Prog32
		ok = f.decode(offset, &n)
		p = elf.Prog64{
			Type: n.Type, Flags: n.Flags, Off: uint64(n.Off), Vaddr: uint64(n.Vaddr),
			Filesz: uint64(n.Filesz), Memsz: uint64(n.Memsz), Align: uint64(n.Align),
		}
	}
	return elf.ProgHeader{
		Type: elf.ProgType(p.Type), Flags: elf.ProgFlag(p.Flags),
		Off: p.Off, Vaddr: p.Vaddr, Filesz: p.Filesz, Memsz: p.Memsz, Align: p.Align,
	}, ok
}

func (f *File) sectionHeader(header *elf.Header64, index uint64) (section elf.Section64, ok bool) {
	offset := header.Shoff + index*uint64(header.Shentsize)
	if f.Class == elf.ELFCLASS64 {
		ok = f.decode(offset, &section)
		return section, ok
	}
	var s elf.Section32
	ok = f.decode(offset, &s)
	return elf.Section64{
		Name: s.Name, Type: s.Type, Flags: uint64(s.Flags), Addr: uint64(s.Addr), Off: uint64(s.Off),
		Size: uint64(s.Size), Link: s.Link, Info: s.Info, Addralign: uint64(s.Addralign), Entsize: uint64(s.Entsize),
	}, ok
}

func (f *File) sectionHeaders(header *elf.Header64) ([]elf.SectionHeader, error) {
	outside := errors.New("the section headers lie outside the file")
	// Counts that do not fit in the file header are kept in the first section's.
	first, ok := f.sectionHeader(header, 0)
	if !ok || int(header.Shentsize) < binary.Size(elf.Section32{}) {
		return nil, outside
	}
	count, namesIndex := uint64(header.Shnum), uint64(header.Shstrndx)
	if count == 0 {
		count = first.Size
	}
	if elf.SectionIndex(namesIndex) == elf.SHN_XINDEX {
		namesIndex = uint64(first.Link)
	}
	if count > maxSections {
		return nil, fmt.Errorf("%d sections are over the limit of %d", count, maxSections)
	}

	namesHeader, _ := f.sectionHeader(header, namesIndex)
	names := f.slice(namesHeader.Off, namesHeader.Size)
	var sections []elf.SectionHeader
	for i := range count {
		s, ok := f.sectionHeader(header, i)
		if !ok {
			return nil, outside
		}
		sections = append(sections, elf.SectionHeader{
			Name: string(CString(names, uint64(s.Name), maxSectionName)),
			Type: elf.SectionType(s.Type), Flags: elf.SectionFlag(s.Flags), Addr: s.Addr, Offset: s.Off,
			Size: s.Size, FileSize: s.Size, Link: s.Link, Info: s.Info, Addralign: s.Addralign, Entsize: s.Entsize,
		})
	}
	return sections, nil
}
