package kallsyms

import (
	"math"
	"slices"
	"sort"
)

const (
	pageSize   = 4096
	maxPadding = 64
)

// Function is the code under one name.
type Function struct {
	*Symbol        // the best of its aliases
	From    uint64 // the start of the padding before Addr, which belongs to the function
	End     uint64 // exclusive
}

// Table is functions in address order. They never overlap.
type Table []Function

// Find returns the function that holds an address, or nil in a hole.
func (t Table) Find(addr uint64) *Function {
	i := sort.Search(len(t), func(i int) bool { return t[i].End > addr })
	if i == len(t) || addr < t[i].From {
		return nil
	}
	return &t[i]
}

// Functions returns the functions of the kernel image, and apart from them all others.
func (l *List) Functions() (image, others Table) {
	count := 0
	for i := range l.Symbols {
		if l.Symbols[i].IsFunction() {
			count++
		}
	}
	image = make(Table, 0, count)
	var previous []Symbol
	var previousEnd uint64
	for rest := l.Symbols; len(rest) > 0; {
		aliases := firstAliases(rest)
		rest = rest[len(aliases):]
		if best := bestAlias(aliases); best != nil {
			f := Function{Symbol: best, From: best.Addr, End: l.end(best, aliases, rest)}
			if pads(previous, aliases) {
				f.From = max(previous[0].Addr, previousEnd)
			}
			if l.Owner(best) <= BuiltIn {
				image = append(image, f)
			} else {
				others = append(others, f)
			}
			previousEnd = f.End
		}
		previous = aliases
	}
	return image, others
}

// IsPadded reports whether a function starts at an address with a padding symbol before it.
func (l *List) IsPadded(addr uint64) bool {
	aliases, before := l.At(addr), l.Symbols[:len(l.Symbols)-len(l.From(addr))]
	return len(aliases) > 0 && len(before) > 0 && pads(l.At(before[len(before)-1].Addr), aliases)
}

// pads reports whether before is the padding of function. An overridden weak function leaves its padding symbol behind.
func pads(before, function []Symbol) bool {
	if len(before) == 0 || function[0].Addr-before[0].Addr > maxPadding {
		return false
	}
	// A real address has few aliases, and the bound keeps a made-up list from costing their square.
	for _, s := range before[:min(len(before), 16)] {
		if name, ok := Padded(s.Name); ok && slices.ContainsFunc(function, func(s Symbol) bool { return s.Name == name }) {
			return true
		}
	}
	return false
}

// End returns the exclusive end of any symbol in the list.
func (l *List) End(s *Symbol) uint64 {
	aliases := l.At(s.Addr)
	return l.end(s, aliases, l.From(s.Addr)[len(aliases):])
}

// Distance returns how far the next symbol is, if it is known that nothing else lies between.
func (l *List) Distance(s *Symbol) (uint64, bool) {
	next := nextBoundary(l.From(s.Addr)[len(l.At(s.Addr)):])
	if next == nil || !l.adjoins(s, next) {
		return 0, false
	}
	return next.Addr - s.Addr, true
}

func nextBoundary(after []Symbol) *Symbol {
	for i := range after {
		if !isLabel(after[i].Name) {
			return &after[i]
		}
	}
	return nil
}

func (l *List) end(s *Symbol, aliases, after []Symbol) uint64 {
	var size uint64
	for i := range aliases {
		if aliases[i].IsFunction() || aliases[i].Name == s.Name {
			size = max(size, uint64(aliases[i].Size))
		}
	}
	next := nextBoundary(after)
	if size == 0 && next != nil && l.adjoins(s, next) {
		return next.Addr
	}
	if size == 0 {
		// The last symbol of an allocation has no known end. The next page may be another module's,
		// since newer kernels pack them with no guard page. A BPF program's true size comes later.
		size = pageSize - s.Addr%pageSize
		if l.Owner(s) != Loadable {
			size += pageSize
		}
	}
	end := s.Addr + min(size, math.MaxUint64-s.Addr)
	if next != nil {
		end = min(end, next.Addr)
	}
	return end
}

// adjoins reports whether all that lies between two symbols belongs to the first.
func (l *List) adjoins(s, next *Symbol) bool {
	switch l.Owner(s) {
	case Core, BuiltIn:
		if !s.IsText() {
			return l.Owner(next) <= BuiltIn && (s.Addr >= l.Text.Start || next.Addr < l.Text.Start)
		}
		return l.Text.Contains(s.Addr) && next.Addr <= l.Text.End || l.InitText.Contains(s.Addr) && next.Addr <= l.InitText.End
	case Loadable:
		// A module's init text is allocated apart, and no function is this long.
		const maxFunction = 256 << 10
		return next.Tag == s.Tag && next.IsText() == s.IsText() && next.Addr-s.Addr <= maxFunction
	}
	return false
}
