// Package elffile reads ELF files that anyone may have made, within fixed limits and without copying them.
package elffile

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"

	"golang.org/x/sys/unix"
)

// ErrNotELF is the error for a file of another kind.
var ErrNotELF = errors.New("not an ELF file")

// File is a parsed ELF file. It never changes after parsing, so goroutines may share it.
//
// The slices that its methods return point into a mapping of the file. They are valid only while the
// File is reachable, and reading them faults if the file has shrunk, so use them inside Guard.
type File struct {
	Name     string
	Class    elf.Class
	Machine  elf.Machine
	Type     elf.Type
	Entry    uint64
	Segments []elf.ProgHeader
	Sections []elf.SectionHeader
	// Damage says why there are no Sections. The segments are still good.
	Damage error
	// BuildID is in hex, and empty if there is none. BuildIDAddress is where it is loaded, or zero.
	BuildID        string
	BuildIDAddress uint64

	// These are set for a file that was not parsed from memory. Public means that anyone may read it.
	Device uint64
	Owner  uint32
	Public bool

	data        []byte
	base        uint64 // the offset of data, in a file that holds more than this one
	modified    unix.Timespec
	mapped      bool
	fingerprint uint32
}

// Open maps the regular file at path. It is for the few files that the user names, and is subject to no Mapper's limits.
func Open(path string) (*File, error) {
	file, err := OpenRegular(unix.AT_FDCWD, path, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return Map(file, path)
}

// Map is Open for an open file, which the caller may then close.
func Map(file *os.File, name string) (*File, error) {
	var stat unix.Stat_t
	if err := checkSize(file, 0, &stat); err != nil {
		return nil, err
	}
	return new(Mapper).mmap(file, name, 0, &stat)
}

// Parse reads an ELF file that is in memory.
func Parse(name string, data []byte) (*File, error) {
	f := &File{Name: name, data: data}
	if err := f.parse(); err != nil {
		return nil, err
	}
	return f, nil
}

// Guard runs read, and turns a fault or a parser's panic into an error.
func (f *File) Guard(read func() error) (err error) {
	defer runtime.KeepAlive(f)
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case interface{ Addr() uintptr }:
			err = errors.New("the file shrank while it was read")
		default:
			err = fmt.Errorf("malformed contents: %v", cause)
		}
	}()
	return read()
}

// Evict gives back the pages that have been read so far. They are mapped again when they are next used.
func (f *File) Evict() {
	if f.mapped {
		_ = unix.Madvise(f.data, unix.MADV_DONTNEED) // it is only advice
	}
}

// IsMapped reports whether the File holds on to the file itself, and is not a copy.
func (f *File) IsMapped() bool { return f.mapped }

// HasCode is false for a separate debug file, which keeps the headers of the code but not its bytes.
func (f *File) HasCode() bool {
	return !slices.ContainsFunc(f.Sections, func(s elf.SectionHeader) bool { return s.Name == ".text" && s.Type == elf.SHT_NOBITS })
}

// Bytes returns the whole file.
func (f *File) Bytes() []byte { return f.data }

// Address gives the virtual address at which a file offset is loaded.
func (f *File) Address(offset uint64) (address uint64, ok bool) {
	offset -= f.base
	for i := range f.Segments {
		segment := &f.Segments[i]
		if segment.Type == elf.PT_LOAD && offset-segment.Off < segment.Filesz {
			address, ok = segment.Vaddr+offset-segment.Off, true
			if segment.Flags&elf.PF_X != 0 {
				break
			}
		}
	}
	return address, ok
}

// SegmentAt returns the loaded segment that holds a virtual address, or nil.
func (f *File) SegmentAt(address uint64) *elf.ProgHeader {
	for i := range f.Segments {
		if segment := &f.Segments[i]; segment.Type == elf.PT_LOAD && address-segment.Vaddr < segment.Filesz {
			return segment
		}
	}
	return nil
}

// Memory returns the bytes from a virtual address to the end of its segment.
func (f *File) Memory(address uint64) []byte {
	segment := f.SegmentAt(address)
	if segment == nil {
		return nil
	}
	skip := address - segment.Vaddr
	return f.slice(segment.Off+skip, segment.Filesz-skip)
}

// Segment returns the first segment of a type, or nil.
func (f *File) Segment(kind elf.ProgType) *elf.ProgHeader {
	for i := range f.Segments {
		if f.Segments[i].Type == kind {
			return &f.Segments[i]
		}
	}
	return nil
}

// slice returns nil unless the whole range lies in the file.
func (f *File) slice(offset, size uint64) []byte {
	if offset > uint64(len(f.data)) || size > uint64(len(f.data))-offset {
		return nil
	}
	return f.data[offset : offset+size : offset+size]
}

// CString returns the NUL-ended string at an offset of a table, cut to limit bytes.
func CString(table []byte, offset uint64, limit int) []byte {
	if offset >= uint64(len(table)) {
		return nil
	}
	name := table[offset:]
	name, _, _ = bytes.Cut(name[:min(len(name), limit)], []byte{0})
	return name
}
