package cfi

import (
	"errors"

	"github.com/kprof/kprof/internal/objfile/cursor"
)

// Pointer encodings.
const (
	encodingAbsolute = 0x00
	encodingFormat   = 0x0f
	encodingBase     = 0x70
	encodingFromHere = 0x10
)

func readPointer(c *cursor.Cursor, encoding byte) uint64 {
	var base uint64
	switch encoding & encodingBase {
	case encodingAbsolute:
	case encodingFromHere:
		base = c.Address
	default:
		c.Fail(errors.New("a pointer has an unknown base"))
	}
	switch format := encoding & encodingFormat; format {
	case 0x0:
		return base + c.Unsigned(8)
	case 0x1:
		return base + c.ULEB()
	case 0x2, 0x3, 0x4:
		return base + c.Unsigned(1<<(format-1))
	case 0x9:
		return base + uint64(c.SLEB())
	case 0xa, 0xb, 0xc:
		return base + uint64(c.Signed(1<<(format-9)))
	}
	c.Fail(errors.New("a pointer has an unknown format"))
	return 0
}
