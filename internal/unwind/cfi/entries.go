package cfi

import (
	"bytes"
	"errors"
	"fmt"
	"math"

	"github.com/kprof/kprof/internal/objfile/cursor"
	"github.com/kprof/kprof/internal/unwind"
)

// This limits the size of an entry. The largest real ones, of huge generated functions, have tens of kilobytes.
const maxEntrySize = 256 << 10

// frameSection is .eh_frame or .debug_frame.
type frameSection struct {
	data    []byte
	address uint64
	isDebug bool
}

// common is a common information entry (CIE), which holds what many functions share.
type common struct {
	codeAlign      uint64
	dataAlign      int64
	returnColumn   uint64
	encoding       byte
	hasExtra       bool
	isSignal       bool
	initialProgram cursor.Cursor
}

// function is a frame description entry (FDE), which holds the call-frame program of one function.
type function struct {
	start, end uint64
	common
	program cursor.Cursor
}

// entry is the header and undecoded body of a CIE or FDE.
type entry struct {
	body     cursor.Cursor
	isCommon bool
	commonAt uint64
	next     uint64
}

func (s *frameSection) entryAt(offset uint64) (entry, error) {
	c := cursor.Cursor{Data: s.data, Address: s.address}
	c.Take(offset)
	size, idSize := c.Length()
	if !s.isDebug {
		idSize = 4
	}
	if size > maxEntrySize {
		return entry{}, fmt.Errorf("an entry of %d bytes is over the limit of %d", size, maxEntrySize)
	}
	idAt := c.Address - s.address
	e := entry{body: c.Sub(size), next: idAt + size}
	id := e.body.Unsigned(idSize)
	if s.isDebug {
		e.isCommon, e.commonAt = id == math.MaxUint64>>(64-8*idSize), id
	} else {
		e.isCommon, e.commonAt = id == 0, idAt-id
	}
	return e, e.body.Err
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
	f.start = readPointer(&c, f.encoding)
	f.end = f.start + readPointer(&c, f.encoding&encodingFormat)
	if f.hasExtra {
		c.Take(c.ULEB())
	}
	f.program = c
	return f, c.Err
}

func (s *frameSection) commonAt(offset uint64) (common, error) {
	e, err := s.entryAt(offset)
	if err != nil || !e.isCommon {
		return common{}, errors.New("a function's common entry is missing")
	}
	c := e.body
	version := c.Unsigned(1)
	augmentation := c.Text()
	if version >= 4 {
		c.Take(2) // the sizes of an address and a segment
	}
	cie := common{codeAlign: c.ULEB(), dataAlign: c.SLEB()}
	if version == 1 {
		cie.returnColumn = c.Unsigned(1)
	} else {
		cie.returnColumn = c.ULEB()
	}

	const maxAugmentation = 8
	augmentation, cie.hasExtra = bytes.CutPrefix(augmentation, []byte("z"))
	if !cie.hasExtra && len(augmentation) > 0 || len(augmentation) > maxAugmentation || cie.returnColumn >= unwind.RegisterCount {
		return cie, errors.New("a common entry is of an unknown kind")
	}
	if cie.hasExtra {
		extra := c.Sub(c.ULEB())
		for _, letter := range augmentation {
			switch letter {
			case 'R':
				cie.encoding = byte(extra.Unsigned(1))
			case 'L':
				extra.Take(1)
			case 'P':
				readPointer(&extra, byte(extra.Unsigned(1))&encodingFormat)
			case 'S':
				cie.isSignal = true
			}
		}
		if extra.Err != nil {
			return cie, extra.Err
		}
	}
	cie.initialProgram = c
	return cie, c.Err
}
