// Package cursor reads the little-endian and variable-length numbers of DWARF from bytes that cannot be trusted.
package cursor

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
)

// ErrCutShort is the error for a read past the end.
var ErrCutShort = errors.New("an entry is cut short")

// Cursor reads zeros after its first error, and then has no Data left, so callers check Err once.
type Cursor struct {
	Data    []byte
	Address uint64 // of Data[0]
	Err     error
}

// At starts at an offset of data, and counts addresses from data's start.
func At(data []byte, offset uint64) Cursor {
	c := Cursor{Data: data}
	c.Take(offset)
	return c
}

// Fail ends the reading. The first error is kept.
func (c *Cursor) Fail(err error) {
	if c.Err == nil {
		c.Err = err
	}
	c.Data = nil
}

// Take returns the next size bytes, or nil.
func (c *Cursor) Take(size uint64) []byte {
	if size > uint64(len(c.Data)) {
		c.Fail(ErrCutShort)
		return nil
	}
	taken := c.Data[:size]
	c.Data, c.Address = c.Data[size:], c.Address+size
	return taken
}

// Sub takes the next size bytes as a cursor of their own.
func (c *Cursor) Sub(size uint64) Cursor {
	address := c.Address
	data := c.Take(size)
	return Cursor{data, address, c.Err}
}

// Unsigned reads a number of up to 8 bytes.
func (c *Cursor) Unsigned(size uint64) (value uint64) {
	for i, b := range c.Take(size) {
		value |= uint64(b) << (8 * i)
	}
	return value
}

// Signed reads a number of 1 to 8 bytes.
func (c *Cursor) Signed(size uint64) int64 {
	unused := 64 - 8*size
	return int64(c.Unsigned(size)<<unused) >> unused
}

// ULEB reads an unsigned number of variable length.
func (c *Cursor) ULEB() uint64 {
	// Most numbers take one byte.
	if len(c.Data) > 0 && c.Data[0] < 0x80 {
		value := uint64(c.Data[0])
		c.Data, c.Address = c.Data[1:], c.Address+1
		return value
	}
	value, size := binary.Uvarint(c.Data)
	if size <= 0 {
		c.Fail(ErrCutShort)
		return 0
	}
	c.Take(uint64(size))
	return value
}

// SLEB reads a signed number of variable length.
func (c *Cursor) SLEB() int64 {
	var value int64
	for shift := 0; shift < 70; {
		part := c.Unsigned(1)
		value |= int64(part&0x7f) << shift
		shift += 7
		if part&0x80 == 0 {
			if part&0x40 != 0 {
				value |= -1 << shift
			}
			return value
		}
	}
	c.Fail(errors.New("a number is too long"))
	return 0
}

// Text reads a string and its NUL.
func (c *Cursor) Text() []byte {
	text := c.Take(uint64(bytes.IndexByte(c.Data, 0)))
	c.Take(1)
	return text
}

// Length reads the length that starts a unit or entry, which also gives the size of the offsets in it.
func (c *Cursor) Length() (length, offsetSize uint64) {
	length = c.Unsigned(4)
	if length == math.MaxUint32 {
		return c.Unsigned(8), 8
	}
	return length, 4
}
