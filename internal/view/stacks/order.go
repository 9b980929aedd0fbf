package stacks

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// sortStacks puts the stacks in an order that depends only on their frames and labels. Views break ties by the order
// of the stacks, so this is what makes their output the same for every order of the profiles.
func (b *Builder) sortStacks() {
	// Frames are ranked once, so that comparing two stacks compares numbers and not names.
	for rank, frame := range slices.SortedFunc(maps.Values(b.frames), compareFrames) {
		frame.id = rank
	}
	slices.SortFunc(b.set.Stacks, compareStacks)
}

func compareFrames(a, b *Frame) int {
	if order := strings.Compare(a.Name, b.Name); order != 0 {
		return order
	}
	order := cmp.Or(strings.Compare(a.Module, b.Module), strings.Compare(a.Binary, b.Binary), strings.Compare(a.File, b.File),
		cmp.Compare(a.Line, b.Line), strings.Compare(a.CallSite, b.CallSite), strings.Compare(a.Subsystem, b.Subsystem))
	switch {
	case order != 0 || a.Inlined == b.Inlined:
		return order
	case a.Inlined:
		return 1
	}
	return -1
}

func compareStacks(a, b *Stack) int {
	byRank := func(a, b *Frame) int { return a.id - b.id }
	if &a.Frames[0] != &b.Frames[0] {
		return slices.CompareFunc(a.Frames, b.Frames, byRank)
	}
	return cmp.Or(strings.Compare(a.Process, b.Process), strings.Compare(a.Module, b.Module),
		strings.Compare(a.Subsystem, b.Subsystem), strings.Compare(a.State, b.State), cmp.Compare(a.others, b.others),
		slices.CompareFunc(a.Waker, b.Waker, byRank), cmp.Compare(a.Event, b.Event))
}

// firstByName settles a disagreement between profiles whatever their order: it returns whichever of two
// strings sorts first, and prefers any string to "".
func firstByName(a, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return min(a, b)
}
