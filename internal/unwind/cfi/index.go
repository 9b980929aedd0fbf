package cfi

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/kprof/kprof/internal/objfile/cursor"
)

// index finds the entry for an address, through the linker's sorted table or one made by reading every entry.
type index struct {
	section frameSection

	linked     []byte // pairs of 32-bit offsets from linkedBase: a function's start, and its entry
	linkedBase uint64
	scanned    []indexed
}

type indexed struct{ start, offset uint64 }

const maxScanned = 4 << 20

// linkedIndex reads .eh_frame_hdr. memory gives the bytes at an address. It returns nil if there is no usable table.
func linkedIndex(address uint64, memory func(uint64) []byte) *index {
	const version, offsetsFromHeader = 1, 0x3b
	c := cursor.Cursor{Data: memory(address), Address: address}
	header := c.Take(4)
	if header == nil || header[0] != version || header[3] != offsetsFromHeader {
		return nil
	}
	frames := readPointer(&c, header[1])
	table := c.Take(8 * min(readPointer(&c, header[2]), math.MaxUint32))
	if c.Err != nil {
		return nil
	}
	return &index{section: frameSection{data: memory(frames), address: frames}, linked: table, linkedBase: address}
}

// scannedIndex builds an index by reading every entry of a section. It stops at the first whose length is wrong.
func scannedIndex(section frameSection) *index {
	x := &index{section: section}
	for offset := uint64(0); len(x.scanned) < maxScanned; {
		e, err := section.entryAt(offset)
		if err != nil {
			break
		}
		if !e.isCommon {
			if f, err := section.functionAt(offset); err == nil && f.start != 0 && f.start < f.end {
				x.scanned = append(x.scanned, indexed{f.start, offset})
			}
		}
		offset = e.next
	}
	slices.SortFunc(x.scanned, func(a, b indexed) int { return cmp.Compare(a.start, b.start) })
	return x
}

func (x *index) len() int { return len(x.linked)/8 + len(x.scanned) }

func (x *index) at(i int) indexed {
	if x.scanned != nil {
		return x.scanned[i]
	}
	address := func(at int) uint64 { return x.linkedBase + uint64(int32(little.Uint32(x.linked[at:]))) }
	return indexed{address(8 * i), address(8*i+4) - x.section.address}
}

// find returns the function at an address. If there is none, start and end are those of the gap that it lies in.
func (x *index) find(address uint64) (f function, found bool, err error) {
	after := sort.Search(x.len(), func(i int) bool { return x.at(i).start > address })
	gap := function{end: math.MaxUint64}
	if after > 0 {
		if f, err = x.section.functionAt(x.at(after - 1).offset); err != nil || f.start <= address && address < f.end {
			return f, err == nil, err
		}
		gap.start = f.end
	}
	if after < x.len() {
		gap.end = x.at(after).start
	}
	return gap, false, nil
}

// startsIn returns the addresses in a range at which functions start.
func (x *index) startsIn(start, end uint64) (starts []uint64) {
	first := sort.Search(x.len(), func(i int) bool { return x.at(i).start >= start })
	// A damaged table may repeat one address without end.
	for i := first; i < x.len() && x.at(i).start < end && uint64(len(starts)) < end-start; i++ {
		starts = append(starts, x.at(i).start)
	}
	return starts
}
