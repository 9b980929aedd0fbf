package process

import (
	"iter"
	"math"
	"math/rand/v2"
)

// mappings is a set of mappings that do not overlap, as a randomized binary search tree. Nil is the empty set.
// A tree never changes: replace makes a new one that shares most of its nodes, so a forked child costs no copy.
type mappings struct {
	Mapping
	below, above *mappings
	count        int
}

// newMappings takes mappings in the order of /proc/PID/maps.
func newMappings(list []Mapping) *mappings {
	// The kernel may list a range twice if it changes during the read.
	ordered := min(len(list), 1)
	for ordered < len(list) && list[ordered-1].End <= list[ordered].Start {
		ordered++
	}
	tree := balanced(list[:ordered])
	for _, mapping := range list[ordered:] {
		tree = tree.replace(mapping.Start, mapping.End, &mapping)
	}
	return tree
}

func balanced(list []Mapping) *mappings {
	if len(list) == 0 {
		return nil
	}
	middle := len(list) / 2
	return node(balanced(list[:middle]), list[middle], balanced(list[middle+1:]))
}

func node(below *mappings, mapping Mapping, above *mappings) *mappings {
	return &mappings{mapping, below, above, below.len() + 1 + above.len()}
}

func (t *mappings) len() int {
	if t == nil {
		return 0
	}
	return t.count
}

func (t *mappings) find(address uint64) *Mapping {
	for t != nil {
		switch {
		case address < t.Start:
			t = t.below
		case address >= t.End:
			t = t.above
		default:
			return &t.Mapping
		}
	}
	return nil
}

func (t *mappings) all() iter.Seq[*Mapping] { return t.overlapping(0, math.MaxUint64) }

// overlapping yields the mappings that share an address with a range, in address order.
func (t *mappings) overlapping(start, end uint64) iter.Seq[*Mapping] {
	return func(yield func(*Mapping) bool) { t.visit(start, end, yield) }
}

func (t *mappings) visit(start, end uint64, yield func(*Mapping) bool) bool {
	switch {
	case t == nil:
		return true
	case t.End <= start:
		return t.above.visit(start, end, yield)
	case t.Start >= end:
		return t.below.visit(start, end, yield)
	}
	return t.below.visit(start, end, yield) && yield(&t.Mapping) && t.above.visit(start, end, yield)
}

// replace clears a range, and puts a mapping there unless it is nil.
func (t *mappings) replace(start, end uint64, with *Mapping) *mappings {
	if with != nil && t.visit(start, end, func(*Mapping) bool { return false }) {
		return t.insert(with)
	}
	below, rest := t.split(start)
	_, above := rest.split(end)
	if with != nil {
		below = join(below, node(nil, *with, nil))
	}
	return join(below, above)
}

// insert takes a mapping that overlaps no other, as most do, and copies fewer nodes than a split and a join would.
func (t *mappings) insert(m *Mapping) *mappings {
	switch {
	case rand.IntN(t.len()+1) == 0:
		below, above := t.split(m.Start)
		return node(below, *m, above)
	case m.Start < t.Start:
		return node(t.below.insert(m), t.Mapping, t.above)
	}
	return node(t.below, t.Mapping, t.above.insert(m))
}

// split parts the set at an address, and cuts in two a mapping that lies across it.
func (t *mappings) split(address uint64) (below, above *mappings) {
	switch {
	case t == nil:
		return nil, nil
	case address <= t.Start:
		if below, above = t.below.split(address); below == nil {
			return nil, t
		}
		return below, node(above, t.Mapping, t.above)
	case address >= t.End:
		if below, above = t.above.split(address); above == nil {
			return t, nil
		}
		return node(t.below, t.Mapping, below), above
	}
	low, high := t.Mapping, t.Mapping
	low.End, high.Start, high.Offset = address, address, t.Offset+address-t.Start
	return node(t.below, low, nil), node(nil, high, t.above)
}

// join gives every mapping the same chance to be the root, which keeps the tree shallow whatever the order of events.
func join(below, above *mappings) *mappings {
	switch {
	case below == nil:
		return above
	case above == nil:
		return below
	case rand.IntN(below.count+above.count) < below.count:
		return node(below.below, below.Mapping, join(below.above, above))
	}
	return node(join(below, above.below), above.Mapping, above.above)
}
