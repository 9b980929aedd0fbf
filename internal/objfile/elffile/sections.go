package elffile

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

// Limits on a compressed section. Real DWARF packs to between a third and a twentieth.
const (
	MaxUnpackedSection = 2 << 30
	maxPackingRatio    = 100
	alwaysUnpacked     = 1 << 20
	maxZstdWindow      = 128 << 20
)

// Section returns the section of that name, or nil if there is none or it has no bytes in this file.
func (f *File) Section(name string) *elf.SectionHeader {
	for i := range f.Sections {
		if section := &f.Sections[i]; section.Name == name && section.Type != elf.SHT_NOBITS {
			return section
		}
	}
	return nil
}

// Raw returns a section's bytes as stored, or nil if it is nil or lies outside the file.
func (f *File) Raw(section *elf.SectionHeader) []byte {
	if section == nil || section.Type == elf.SHT_NOBITS {
		return nil
	}
	return f.slice(section.Offset, section.Size)
}

// Data returns a section's bytes, unpacked. A nil section has none.
func (f *File) Data(section *elf.SectionHeader) ([]byte, error) {
	if section == nil || section.Type == elf.SHT_NOBITS {
		return nil, nil
	}
	raw := f.Raw(section)
	if raw == nil {
		return nil, fmt.Errorf("%s lies outside the file", section.Name)
	}
	if section.Flags&elf.SHF_COMPRESSED == 0 {
		return raw, nil
	}
	data, err := f.unpack(raw)
	if err != nil {
		return nil, fmt.Errorf("unpack %s: %w", section.Name, err)
	}
	return data, nil
}

func (f *File) unpack(raw []byte) ([]byte, error) {
	if len(raw) < 24 {
		return nil, io.ErrUnexpectedEOF
	}
	size, packed := little.Uint64(raw[8:]), raw[24:]
	if f.Class == elf.ELFCLASS32 {
		size, packed = uint64(little.Uint32(raw[4:])), raw[12:]
	}
	if size > MaxUnpackedSection || size > max(alwaysUnpacked, maxPackingRatio*uint64(len(packed))) {
		return nil, fmt.Errorf("%d bytes from %d is over the limit of 2 GiB and %d times the packed size", size, len(packed), maxPackingRatio)
	}

	var stream io.Reader
	input := bytes.NewReader(packed)
	switch elf.CompressionType(little.Uint32(raw)) {
	case elf.COMPRESS_ZLIB:
		inflater, err := zlib.NewReader(input)
		if err != nil {
			return nil, err
		}
		stream = inflater
	case elf.COMPRESS_ZSTD:
		// The decoder must start no goroutines, so that a fault on the mapping happens inside the caller's Guard.
		decoder, err := zstd.NewReader(input, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, err
		}
		defer decoder.Close()
		stream = decoder
	default:
		return nil, errors.New("unknown kind of compression")
	}
	data := make([]byte, size)
	for done := 0; done < len(data); done += alwaysUnpacked {
		// The section's size may be mostly padding, so what counts is how much of it has been used.
		if done > alwaysUnpacked+maxPackingRatio*(len(packed)-input.Len()) {
			return nil, fmt.Errorf("it unpacks to over the limit of %d times its size", maxPackingRatio)
		}
		if _, err := io.ReadFull(stream, data[done:min(done+alwaysUnpacked, len(data))]); err != nil {
			return nil, err
		}
	}
	return data, nil
}
