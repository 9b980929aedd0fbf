package elffile

import (
	"crypto/sha256"
	"debug/elf"
	"encoding/binary"
	"encoding/hex"
)

const (
	noteGNUBuildID = 3
	maxBuildID     = 64
	maxNotesSize   = 64 << 10
)

// Notes are looked for in sections first, because a debug file's program headers no longer match its contents.
func (f *File) findBuildID() {
	try := func(offset, size, address, align uint64) bool {
		id, at := BuildIDInNotes(f.slice(offset, min(size, maxNotesSize)), align)
		f.BuildID = id
		if id != "" && address != 0 {
			f.BuildIDAddress = address + at
		}
		return id != ""
	}
	tried := 0
	for _, s := range f.Sections {
		if s.Type != elf.SHT_NOTE {
			continue
		}
		tried++
		if tried <= maxSegments && try(s.Offset, s.Size, s.Addr, s.Addralign) {
			return
		}
	}
	for _, s := range f.Segments {
		if s.Type == elf.PT_NOTE && try(s.Off, s.Filesz, s.Vaddr, s.Align) {
			return
		}
	}
}

// BuildIDInNotes finds the GNU build ID, in hex, and its offset among ELF notes.
func BuildIDInNotes(notes []byte, align uint64) (id string, offset uint64) {
	if align != 8 {
		align = 4
	}
	roundUp := func(n uint64) uint64 { return (n + align - 1) &^ (align - 1) }
	for at := uint64(0); at+12 <= uint64(len(notes)); {
		nameSize, size := uint64(little.Uint32(notes[at:])), uint64(little.Uint32(notes[at+4:]))
		start := roundUp(at + 12 + nameSize)
		if start+size > uint64(len(notes)) {
			break
		}
		if little.Uint32(notes[at+8:]) == noteGNUBuildID && string(notes[at+12:at+12+nameSize]) == "GNU\x00" && size <= maxBuildID {
			return hex.EncodeToString(notes[start : start+size]), start
		}
		at = roundUp(start + size)
	}
	return "", 0
}

// HeadTailHash returns a file's htlhash in hex. That is OpenTelemetry's build ID for any file: a digest of its two ends and its length.
func HeadTailHash(contents []byte) string {
	page, digest := min(len(contents), 4096), sha256.New()
	digest.Write(contents[:page])
	digest.Write(contents[len(contents)-page:])
	digest.Write(binary.BigEndian.AppendUint64(nil, uint64(len(contents))))
	return hex.EncodeToString(digest.Sum(nil)[:16])
}

const maxLinkName = 4096

// DebugLink returns the name and CRC of the separate debug file, from .gnu_debuglink.
func (f *File) DebugLink() (name string, crc uint32) {
	link := f.Raw(f.Section(".gnu_debuglink"))
	if len(link) < 8 {
		return "", 0
	}
	return string(CString(link, 0, maxLinkName)), little.Uint32(link[len(link)-4:])
}

// Supplement returns the path and build ID of the file that dwz moved shared DWARF to.
func (f *File) Supplement() (path, buildID string) {
	link := f.Raw(f.Section(".gnu_debugaltlink"))
	name := CString(link, 0, maxLinkName)
	if len(link) <= len(name)+1 || len(link) > len(name)+1+maxBuildID {
		return "", ""
	}
	return string(name), hex.EncodeToString(link[len(name)+1:])
}
