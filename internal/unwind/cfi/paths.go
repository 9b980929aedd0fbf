package cfi

import (
	"cmp"
	"slices"
)

// paths is the state of one attempt to follow all paths from an instruction.
type paths struct {
	*analysis
	sure       bool  // the first layout is known to be right
	reached    []int // the instructions that got a layout
	todo       []int
	afterCalls []int // calls, which are passed last since some never return
	shown      bool  // something was seen that would be unlikely had the first layout been wrong
	earlier    int   // how many were reached before a part that needs evidence of its own
	joined     bool  // that part leads to one of those, to settled code or to a return
	leaves     bool  // that part jumps out of the code with its frame
	hasFrame   bool
	atTable    *layout // at an indirect jump that is no tail call
}

// try gives a layout to each instruction that can be reached from one. If the code contradicts that, or nothing
// bears it out, it changes nothing and returns nil.
func (a *analysis) try(start int, first *layout, sure bool) *paths {
	p := &paths{analysis: a, sure: sure}
	ok := p.follow(start, first)
	for i := 0; ok && i < len(p.afterCalls); i++ {
		ok = p.passCall(p.afterCalls[i])
	}
	ok = ok && (sure || p.shown)
	for _, i := range p.reached {
		a.settled[i] = ok
		if !ok {
			a.layouts[i] = nil
		}
	}
	if !ok {
		return nil
	}
	return p
}

// reach returns false if the instruction already has another layout.
func (p *paths) reach(i int, l *layout) bool {
	if i == len(p.code) {
		return true
	}
	if known := p.layouts[i]; known != nil {
		p.shown, p.joined = p.shown || p.settled[i], p.joined || p.settled[i] || p.order[i] < p.earlier
		return known.agrees(l, p.arch)
	}
	p.order[i] = len(p.reached)
	p.layouts[i], p.reached, p.todo = l, append(p.reached, i), append(p.todo, i)
	p.steps--
	return p.steps > 0
}

// follow takes every path from an instruction as far as its next call.
func (p *paths) follow(start int, first *layout) bool {
	p.todo = p.todo[:0]
	ok := p.reach(start, first)
	for ok && len(p.todo) > 0 {
		i := p.todo[len(p.todo)-1]
		p.todo = p.todo[:len(p.todo)-1]
		ok = p.step(i)
	}
	return ok
}

// passCall goes on after a call, unless what follows is known to be something else.
func (p *paths) passCall(call int) bool {
	next := p.unpadded[call+1]
	if next == len(p.code) || p.layouts[next] != nil || p.called[p.code[next].address] || p.neverReturns[p.code[call].target] {
		return true
	}
	before := *p
	p.shown, p.joined, p.leaves, p.earlier = false, false, false, len(p.reached)
	ok := p.follow(call+1, p.layouts[call])
	keep := p.joined
	switch {
	case p.code[next].marked, p.leaves:
		// This may well be another function, or the cold part of one, which the compiler has moved away from the rest.
	case p.code[next].address%functionAlignment != 0:
		if !ok {
			return false
		}
		keep = true
	default:
		// Another function may start here, but not one that makes a call with this frame.
		keep = keep || p.shown || next == call+1 && len(p.afterCalls) > len(before.afterCalls)
	}
	if ok && keep {
		p.shown, p.earlier = p.shown || before.shown, 0
		return true
	}
	for _, i := range p.reached[len(before.reached):] {
		p.layouts[i] = nil
	}
	*p = before
	return true
}

func (p *paths) step(i int) bool {
	in, arch := &p.code[i], p.arch
	l := p.layouts[i].after(in, arch)
	if l == nil {
		return false
	}
	isEntry := l.agrees(entryLayout(arch), arch)
	p.hasFrame, p.shown = p.hasFrame || !isEntry, p.shown || in.fpFromSP && l.hasRecord(arch)
	switch in.flow {
	case flowStop:
		return true
	case flowReturn:
		p.shown, p.joined = true, true
		return isEntry
	case flowCall:
		p.afterCalls = append(p.afterCalls, i)
		if arch.HasLinkRegister {
			p.shown = p.shown || !p.startsWithFrame()
			return l.saved[arch.Return] != 0
		}
		// The ABI aligns sp at a call. gcc does not when it knows that the callee has no need.
		aligned := l.sp%16 == 0
		p.shown = p.shown || aligned && !p.startsWithFrame()
		return aligned || p.sure || l.hasRecord(arch)
	case flowJump, flowBranch:
		if in.target == 0 && !isEntry {
			p.atTable = l
		}
		target, inside := slices.BinarySearchFunc(p.code, in.target, func(in instruction, at uint64) int { return cmp.Compare(in.address, at) })
		if inside && !p.reach(target, l) {
			return false
		}
		if in.flow == flowJump {
			p.leaves = p.leaves || in.target != 0 && !inside && !isEntry
			return true
		}
	}
	return p.reach(i+1, l)
}

// startsWithFrame reports whether the attempt began inside a function. Any frame is ready for a call there, so that shows nothing.
func (p *paths) startsWithFrame() bool {
	return !p.layouts[p.reached[0]].agrees(entryLayout(p.arch), p.arch)
}
