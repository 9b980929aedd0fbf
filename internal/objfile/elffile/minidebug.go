package elffile

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io"

	"github.com/ulikunitz/xz/lzma"
)

// Limits on MiniDebugInfo. xz -9 asks for a 64 MiB dictionary, and a browser's symbols unpack to under 100 MiB.
const (
	MaxMiniDebugInfo = 128 << 20
	MaxXZDictionary  = 64 << 20
)

// MiniDebugInfo unpacks .gnu_debugdata, an ELF file with the function symbols that .dynsym lacks.
// It returns nil if there is none. Only its symbols are of use: its program headers are wrong or missing.
func (f *File) MiniDebugInfo() (*File, error) {
	section := f.Section(".gnu_debugdata")
	if section == nil {
		return nil, nil
	}
	data, err := unpackELF(f.Raw(section))
	var inner *File
	if err == nil {
		inner, err = Parse(f.Name, data)
	}
	if err == nil {
		err = inner.Damage
	}
	if err != nil {
		return nil, fmt.Errorf(".gnu_debugdata: %w", err)
	}
	return inner, nil
}

func unpackELF(packed []byte) ([]byte, error) {
	stream, err := scanXZ(packed)
	if err != nil {
		return nil, err
	}
	var data []byte
	for _, block := range stream.blocks {
		// xz.Reader would allocate whatever dictionary the block asks for. A block needs none larger than itself.
		config := lzma.Reader2Config{DictCap: max(lzma.MinDictCap, min(block.dictionary, block.unpackedSize))}
		reader, err := config.NewReader2(bytes.NewReader(block.chunks))
		if err != nil {
			return nil, err
		}
		var unpacked io.Reader = reader
		if data == nil {
			magic := make([]byte, len(elf.ELFMAG))
			if _, err := io.ReadFull(reader, magic); err != nil || string(magic) != elf.ELFMAG {
				return nil, ErrNotELF
			}
			unpacked = io.MultiReader(bytes.NewReader(magic), reader)
			data = make([]byte, 0, stream.unpackedSize)
		}
		part := data[len(data) : len(data)+block.unpackedSize]
		if _, err := io.ReadFull(unpacked, part); err != nil {
			return nil, fmt.Errorf("damaged xz data: %w", err)
		}
		if !checkHolds(part, block.check) {
			return nil, errXZDamaged
		}
		data = data[:len(data)+len(part)]
	}
	return data, nil
}
