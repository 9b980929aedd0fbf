package unwind

import (
	"bytes"
	"errors"
	"fmt"
	"math"
)

// The largest real entries, of huge generated functions, have tens of kilobytes.
const maxEntrySize = 256 << 10

// frameSection is .eh_frame or .debug_frame.
type frameSection struct {
	data    []byte
	address uint64
	isDebug bool
}

// common is a CIE: what many functions share.
type common struct {
	codeAlign      uint64
	dataAlign      int64
	returnColumn   uint64
	encoding       byte
	hasExtra       bool
	isSignal       bool
	initialProgram cursor
}

// function is an FDE.
type function struct {
	start, end uint64
	common
	program cursor
}

// entry is the frame of a CIE or FDE.
type entry struct {
	body     cursor
	isCommon bool
	commonAt uint64
	next     uint64
}

func (s *frameSection) entryAt(offset uint64) (entry, error) {
	c := cursor{data: s.data, address: s.address}
	c.take(offset)
	idSize, size := uint64(4), c.unsigned(4)
	if size == math.MaxUint32 {
		if size = c.unsigned(8); s.isDebug {
			idSize = 8
		}
	}
	if size > maxEntrySize {
		return entry{}, fmt.Errorf("an entry of %d bytes is over the limit of %d", size, maxEntrySize)
	}
	idAt := c.address - s.address
	e := entry{body: c.sub(size), next: idAt + size}
	id := e.body.unsigned(idSize)
	if s.isDebug {
		e.isCommon, e.commonAt = id == math.MaxUint64>>(64-8*idSize), id
	} else {
		e.isCommon, e.commonAt = id == 0, idAt-id
	}
	return e, e.body.err
}

func (s *frameSection) functionAt(offset uint64) (function, error) {
	e, err := s.entryAt(offset)
	if err != nil || e.isCommon {
		return function{}, errors.Join(err, errors.New("a function's entry is missing"))
	}
	var f function
	if f.common, err = s.commonAt(e.commonAt); err != nil {
		return f, err
	}
	c := e.body
	f.start = c.pointer(f.encoding)
	f.end = f.start + c.pointer(f.encoding&encodingFormat)
	if f.hasExtra {
		c.take(c.uleb())
	}
	f.program = c
	return f, c.err
}

func (s *frameSection) commonAt(offset uint64) (common, error) {
	e, err := s.entryAt(offset)
	if err != nil || !e.isCommon {
		return common{}, errors.New("a function's common entry is missing")
	}
	c := e.body
	version := c.unsigned(1)
	augmentation := c.text()
	if version >= 4 {
		c.take(2) // the sizes of an address and a segment
	}
	cie := common{codeAlign: c.uleb(), dataAlign: c.sleb()}
	if version == 1 {
		cie.returnColumn = c.unsigned(1)
	} else {
		cie.returnColumn = c.uleb()
	}

	const maxAugmentation = 8
	augmentation, cie.hasExtra = bytes.CutPrefix(augmentation, []byte("z"))
	if !cie.hasExtra && len(augmentation) > 0 || len(augmentation) > maxAugmentation || cie.returnColumn >= registerCount {
		return cie, errors.New("a common entry is of an unknown kind")
	}
	if cie.hasExtra {
		extra := c.sub(c.uleb())
		for _, letter := range augmentation {
			switch letter {
			case 'R':
				cie.encoding = byte(extra.unsigned(1))
			case 'L':
				extra.take(1)
			case 'P':
				extra.pointer(byte(extra.unsigned(1)) & encodingFormat)
			case 'S':
				cie.isSignal = true
			}
		}
		if extra.err != nil {
			return cie, extra.err
		}
	}
	cie.initialProgram = c
	return cie, c.err
}
