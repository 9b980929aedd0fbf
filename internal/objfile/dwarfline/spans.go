package dwarfline

import (
	"cmp"
	"slices"
	"sort"
)

type span[T any] struct {
	start, end uint64
	value      T
}

// spans finds the value whose range holds an address. Among equal ranges, the first added wins.
type spans[T any] []span[T]

// discarded reports whether a range belongs to code that the linker left out. Linkers start those at zero or one.
func discarded(start uint64) bool { return start <= 1 }

func (s *spans[T]) addAll(ranges [][2]uint64, value T) {
	for _, r := range ranges {
		if r[0] < r[1] && !discarded(r[0]) {
			*s = append(*s, span[T]{r[0], r[1], value})
		}
	}
}

func (s *spans[T]) sort() {
	slices.SortStableFunc(*s, func(a, b span[T]) int { return cmp.Compare(a.start, b.start) })
	*s = slices.CompactFunc(*s, func(a, b span[T]) bool { return a.start == b.start && a.end == b.end })
}

func (s spans[T]) find(address uint64) (value T, ok bool) {
	const maxNested = 16
	after := sort.Search(len(s), func(i int) bool { return s[i].start > address })
	for i := after - 1; i >= max(0, after-maxNested); i-- {
		if address < s[i].end {
			return s[i].value, true
		}
	}
	return value, false
}
