package elffile

import (
	"bytes"
	"debug/elf"
	"io"
	"slices"
)

// How far before its code an embedded file's header may lie. Any file of generated code is searched too, so only a zip is searched far.
const maxBeforeCode, maxBeforeCodeInZip = 1 << 20, 1 << 30

const zipMagic = "PK\x03\x04"

// Loads reports whether a segment holds any of the bytes in a range of file offsets.
func (f *File) Loads(start, end uint64) bool {
	return slices.ContainsFunc(f.Segments, func(s elf.ProgHeader) bool {
		return s.Type == elf.PT_LOAD && f.base+s.Off < end && start < f.base+s.Off+s.Filesz
	})
}

// FindEmbedded looks for an ELF file that is stored in a larger one, on a page boundary, and has code in a range of its offsets.
// It returns where that begins, or zero, and its name if it is a member of a zip.
func FindEmbedded(outer io.ReaderAt, start, end uint64) (offset uint64, member string) {
	const page = 4096
	head := make([]byte, page)
	startsWith := func(at uint64, magic string) bool {
		n, _ := outer.ReadAt(head[:len(magic)], int64(at))
		return string(head[:n]) == magic
	}
	loadsRange := func(at uint64) bool {
		if !startsWith(at, elf.ELFMAG) {
			return false
		}
		n, _ := outer.ReadAt(head, int64(at))
		inner := &File{data: head[:n], base: at}
		return inner.parse() == nil && inner.Loads(start, end)
	}
	if loadsRange(0) {
		return 0, ""
	}
	reach := uint64(maxBeforeCode)
	if startsWith(0, zipMagic) {
		reach = maxBeforeCodeInZip
	}
	for at := start &^ (page - 1); at > 0 && start-at <= reach; at -= page {
		if loadsRange(at) {
			return at, memberBefore(outer, at)
		}
	}
	return 0, ""
}

// memberBefore returns the name in the zip header that ends at an offset, or "".
func memberBefore(outer io.ReaderAt, offset uint64) string {
	const fixedSize, nameSizeAt, extraSizeAt = 30, 26, 28
	before := make([]byte, min(offset, fixedSize+2<<16))
	if _, err := outer.ReadAt(before, int64(offset)-int64(len(before))); err != nil {
		return ""
	}
	header := before[max(bytes.LastIndex(before, []byte(zipMagic)), 0):]
	if len(header) < fixedSize || !bytes.HasPrefix(header, []byte(zipMagic)) {
		return ""
	}
	nameEnd := fixedSize + int(little.Uint16(header[nameSizeAt:]))
	if nameEnd+int(little.Uint16(header[extraSizeAt:])) != len(header) {
		return ""
	}
	return string(header[fixedSize:nameEnd])
}
