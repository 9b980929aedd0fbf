package cfi

import (
	"cmp"
	"slices"
	"sort"

	"github.com/kprof/kprof/internal/unwind"
)

// Code without a table is analysed a piece at a time, with a margin on both sides for the functions that reach into it.
const (
	pieceSize, pieceMargin = 32 << 10, 16 << 10
	functionAlignment      = 16
	maxPieces              = 512
	stepsPerInstruction    = 64 // real code takes about four
)

// inferredRule holds from an address up to the next inferredRule's. It is nil where nothing could be shown.
type inferredRule struct {
	from uint64
	rule *unwind.Rule
}

// inferred returns the rule that the code of an address's own function shows, or nil. The code without a table runs from start to end.
func (t *Table) inferred(address, start, end uint64) *unwind.Rule {
	segment := t.file.SegmentAt(address)
	if segment == nil {
		return nil
	}
	start = max(start, segment.Vaddr)
	piece := max(start, address&^(pieceSize-1))
	rules, known := t.pieces[piece]
	if !known {
		if len(t.pieces) == maxPieces {
			clear(t.pieces)
		}
		from := piece - min(piece-start, pieceMargin)
		code := t.file.Memory(from)
		rules = inferRules(t.arch, code[:min(uint64(len(code)), end-from, pieceSize+2*pieceMargin)], from, t.file.Entry)
		t.pieces[piece] = rules
	}
	if after := sort.Search(len(rules), func(i int) bool { return rules[i].from > address }); after > 0 {
		return rules[after-1].rule
	}
	return nil
}

// analysis finds the functions in a run of code, and their frames, by forward data-flow analysis. It needs no symbols:
// it supposes that a function starts wherever one could, and keeps the result only if the code bears that out.
type analysis struct {
	arch *unwind.Arch
	code []instruction
	// These hold the targets of direct calls, and those among them whose call is seen to end a function.
	called, neverReturns map[uint64]bool
	layouts              []*layout // before each instruction; nil where that is unknown
	settled              []bool    // the layout is from an attempt that succeeded
	steps                int
}

// inferRules returns the rules of some code in address order. The function at entry has no caller, and gets none.
func inferRules(arch *unwind.Arch, code []byte, address, entry uint64) []inferredRule {
	a, decode := &analysis{arch: arch, called: map[uint64]bool{}, neverReturns: map[uint64]bool{}}, decodeX86
	if arch == unwind.ARM64 {
		decode = decodeARM64
	}
	for at := 0; at < len(code); {
		in := decode(code[at:], address+uint64(at))
		if in.flow == flowCall && in.target != in.address+uint64(in.size) {
			a.called[in.target] = true
		}
		a.code, at = append(a.code, in), at+int(in.size)
	}
	for i, in := range a.code {
		if next := a.skipPadding(i + 1); in.flow == flowCall && in.target != 0 && next < len(a.code) && a.called[a.code[next].address] {
			a.neverReturns[in.target] = true
		}
	}
	a.layouts, a.settled, a.steps = make([]*layout, len(a.code)), make([]bool, len(a.code)), stepsPerInstruction*len(a.code)

	// Going backwards, the function after a call that never returns is known before a path can run on into it.
	for i, end := len(a.code)-1, len(a.code); i >= 0; i-- {
		if !a.mayBeEntered(i) || a.code[i].address == entry {
			continue
		}
		if p := a.try(i, entryLayout(arch), a.called[a.code[i].address]); p != nil {
			a.addCases(p, i, end)
			if p.hasFrame {
				end = i
			}
		}
	}

	var rules []inferredRule
	shared := map[layout]*unwind.Rule{}
	for i, l := range a.layouts {
		var rule *unwind.Rule
		if l != nil {
			if rule = shared[*l]; rule == nil {
				rule = l.rule(arch)
				shared[*l] = rule
			}
		}
		if i == 0 || rule != rules[len(rules)-1].rule {
			rules = append(rules, inferredRule{a.code[i].address, rule})
		}
	}
	return append(rules, inferredRule{from: address + uint64(len(code))})
}

// mayBeEntered reports whether an instruction of unknown layout may be reached otherwise than from the one before it.
func (a *analysis) mayBeEntered(i int) bool {
	if a.layouts[i] != nil || a.code[i].flow == flowPadding {
		return false
	}
	before := i - 1
	for before >= 0 && a.code[before].flow == flowPadding {
		before--
	}
	return before < 0 || a.called[a.code[i].address] || a.code[before].flow != flowNext && a.code[before].flow != flowBranch
}

// addCases tries the code that only a function's jump table leads to, which lies before the next function with a frame.
func (a *analysis) addCases(function *paths, start, end int) {
	for i := start; i < end && function.atTable != nil; i++ {
		if a.mayBeEntered(i) {
			a.try(i, function.atTable, false)
		}
	}
}

// paths is the state of one attempt to follow all paths from an instruction.
type paths struct {
	*analysis
	sure       bool  // the first layout is known to be right
	reached    []int // the instructions that got a layout
	todo       []int
	afterCalls []int // calls, which are passed last since some never return
	shown      bool  // something was seen that would be unlikely had the first layout been wrong
	earlier    []int // what was reached before a part that needs evidence of its own
	joined     bool  // that part leads to one of those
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
		if a.settled[i] = ok; !ok {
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
		p.shown, p.joined = p.shown || p.settled[i], p.joined || slices.Contains(p.earlier, i)
		return known.agrees(l, p.arch)
	}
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

func (a *analysis) skipPadding(i int) int {
	for i < len(a.code) && a.code[i].flow == flowPadding {
		i++
	}
	return i
}

// passCall goes on after a call, unless what follows is known to be something else.
func (p *paths) passCall(call int) bool {
	next := p.skipPadding(call + 1)
	if next == len(p.code) || p.layouts[next] != nil || p.called[p.code[next].address] || p.neverReturns[p.code[call].target] {
		return true
	}
	if p.code[next].address%functionAlignment != 0 {
		return p.follow(call+1, p.layouts[call])
	}
	// Another function may start here, so this part needs evidence of its own, and is dropped alone if it has none.
	before := *p
	p.shown, p.joined, p.earlier = false, false, p.reached
	if p.follow(call+1, p.layouts[call]) && (p.shown || p.joined || next == call+1 && len(p.afterCalls) > len(before.afterCalls)) {
		p.shown, p.earlier = p.shown || before.shown, nil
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
		p.shown = true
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
			return true
		}
	}
	return p.reach(i+1, l)
}

// startsWithFrame reports whether the attempt began inside a function. Any frame is ready for a call there, so that shows nothing.
func (p *paths) startsWithFrame() bool {
	return !p.layouts[p.reached[0]].agrees(entryLayout(p.arch), p.arch)
}
