package dwarfline

import "github.com/kprof/kprof/internal/objfile/cursor"

// A unit of a program that was compiled as a whole may have a range for each of its functions.
const maxRanges = 1 << 20

// codeRanges returns the address ranges of an entry's code. A malformed list of ranges does not affect other entries.
func (e *entry) codeRanges() [][2]uint64 {
	h := e.unit
	if high := e.values[attrHigh]; e.has(attrLow) && e.has(attrHigh) {
		start, end := e.address(attrLow), e.address(attrHigh)
		if high.form != formAddress && !high.isAddressIndex() {
			end += start
		}
		return [][2]uint64{{start, end}}
	}
	if !e.has(attrRanges) {
		return nil
	}

	offset, section, next := e.number(attrRanges), h.ranges, h.nextPair
	if h.version >= 5 {
		section, next = h.rangeLists, h.nextListed
	}
	if e.values[attrRanges].form == formRangeIndex {
		index := cursor.At(section, h.rangeListsAt+offset*h.offsetSize)
		offset = h.rangeListsAt + index.Unsigned(h.offsetSize)
	}
	var ranges [][2]uint64
	for c, base := cursor.At(section, offset), h.base; len(ranges) < maxRanges; {
		r, more := next(&c, &base)
		h.budget.spend(4, &c)
		if !more || c.Err != nil {
			break
		}
		if r[0] < r[1] {
			ranges = append(ranges, r)
		}
	}
	return ranges
}

// nextPair reads .debug_ranges. An item that only sets the base gives an empty range.
func (h *header) nextPair(c *cursor.Cursor, base *uint64) (r [2]uint64, more bool) {
	start, end := c.Unsigned(h.addressSize), c.Unsigned(h.addressSize)
	if start == 1<<(8*h.addressSize)-1 {
		*base = end
		return r, true
	}
	return [2]uint64{*base + start, *base + end}, start|end != 0
}

// nextListed is nextPair for the .debug_rnglists of DWARF 5.
func (h *header) nextListed(c *cursor.Cursor, base *uint64) (r [2]uint64, more bool) {
	switch c.Unsigned(1) {
	case 1: // base_addressx
		*base = h.indexedAddress(c.ULEB())
	case 2: // startx_endx
		r = [2]uint64{h.indexedAddress(c.ULEB()), h.indexedAddress(c.ULEB())}
	case 3: // startx_length
		r[0] = h.indexedAddress(c.ULEB())
		r[1] = r[0] + c.ULEB()
	case 4: // offset_pair
		r = [2]uint64{*base + c.ULEB(), *base + c.ULEB()}
	case 5: // base_address
		*base = c.Unsigned(h.addressSize)
	case 6: // start_end
		r = [2]uint64{c.Unsigned(h.addressSize), c.Unsigned(h.addressSize)}
	case 7: // start_length
		r[0] = c.Unsigned(h.addressSize)
		r[1] = r[0] + c.ULEB()
	default:
		return r, false
	}
	return r, true
}
