package hotspot

import (
	"cmp"
	"slices"
)

// stream reads numbers in UNSIGNED5, the coding of Pack200, in which HotSpot keeps line tables and scopes.
type stream struct {
	bytes     []byte
	at        int
	skipsZero bool // no byte is zero, as from JDK 20
	failed    bool
}

const maxNumberSize = 5

func (vm *VM) skipsZero() bool { return vm.release >= 20 }

func (s *stream) next() byte {
	if s.at >= len(s.bytes) {
		s.failed = true
		return 0
	}
	s.at++
	return s.bytes[s.at-1]
}

// unsigned reads a sum of bytes, each worth 64 times the one before. A byte below 192 is the last.
func (s *stream) unsigned() (sum uint32) {
	for i := range maxNumberSize {
		b := uint32(s.next())
		sum += b << (6 * i)
		if s.skipsZero {
			sum -= 1 << (6 * i)
		}
		if b < 192 {
			break
		}
	}
	return sum
}

func (s *stream) signed() int32 {
	n := s.unsigned()
	return int32(n>>1) ^ -int32(n&1)
}

// lines reads a line table. Each byte is a step of 5 bits in the bytecode and 3 in the source,
// but for 255, which two signed steps follow, and zero, which ends the table.
func (s *stream) lines() (lines []lineFrom) {
	var last lineFrom
	for b := s.next(); b != 0 && len(lines) < maxLines; b = s.next() {
		if b == 255 {
			last.index += s.signed()
			last.line += s.signed()
		} else {
			last.index += int32(b >> 3)
			last.line += int32(b & 7)
		}
		if last.index < 0 || last.line < 0 {
			return nil
		}
		lines = append(lines, last)
	}
	if s.failed {
		return nil
	}
	slices.SortStableFunc(lines, func(a, b lineFrom) int { return cmp.Compare(a.index, b.index) })
	return lines
}
