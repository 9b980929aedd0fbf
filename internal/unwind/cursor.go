package unwind

import (
	"bytes"
	"encoding/binary"
	"errors"
)

var errCutShort = errors.New("an entry is cut short")

// cursor reads call-frame information. After its first error it reads zeros, so callers check err once.
type cursor struct {
	data    []byte
	address uint64 // of data[0] once loaded
	err     error
}

func (c *cursor) fail(err error) {
	if c.err == nil {
		c.err = err
	}
	c.data = nil
}

func (c *cursor) take(size uint64) []byte {
	if size > uint64(len(c.data)) {
		c.fail(errCutShort)
		return nil
	}
	taken := c.data[:size]
	c.data, c.address = c.data[size:], c.address+size
	return taken
}

// sub takes the next size bytes as a cursor of their own.
func (c *cursor) sub(size uint64) cursor {
	address := c.address
	data := c.take(size)
	return cursor{data, address, c.err}
}

func (c *cursor) unsigned(size uint64) uint64 {
	var word [8]byte
	copy(word[:], c.take(size))
	return little.Uint64(word[:])
}

func (c *cursor) signed(size uint64) int64 {
	unused := 64 - 8*size
	return int64(c.unsigned(size)<<unused) >> unused
}

func (c *cursor) uleb() uint64 {
	value, size := binary.Uvarint(c.data)
	if size <= 0 {
		c.fail(errCutShort)
		return 0
	}
	c.take(uint64(size))
	return value
}

func (c *cursor) sleb() int64 {
	var value int64
	for shift := 0; shift < 70; {
		part := c.unsigned(1)
		value |= int64(part&0x7f) << shift
		if shift += 7; part&0x80 == 0 {
			if part&0x40 != 0 {
				value |= -1 << shift
			}
			return value
		}
	}
	c.fail(errors.New("a number is too long"))
	return 0
}

func (c *cursor) text() []byte {
	text := c.take(uint64(bytes.IndexByte(c.data, 0)))
	c.take(1)
	return text
}

// Pointer encodings.
const (
	encodingAbsolute = 0x00
	encodingFormat   = 0x0f
	encodingBase     = 0x70
	encodingFromHere = 0x10
)

func (c *cursor) pointer(encoding byte) uint64 {
	var base uint64
	switch encoding & encodingBase {
	case encodingAbsolute:
	case encodingFromHere:
		base = c.address
	default:
		c.fail(errors.New("a pointer has an unknown base"))
	}
	switch format := encoding & encodingFormat; format {
	case 0x0:
		return base + c.unsigned(8)
	case 0x1:
		return base + c.uleb()
	case 0x2, 0x3, 0x4:
		return base + c.unsigned(1<<(format-1))
	case 0x9:
		return base + uint64(c.sleb())
	case 0xa, 0xb, 0xc:
		return base + uint64(c.signed(1<<(format-9)))
	}
	c.fail(errors.New("a pointer has an unknown format"))
	return 0
}
