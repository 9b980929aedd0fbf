package cfi

import (
	"slices"

	"github.com/kprof/kprof/internal/unwind"
)

const (
	functionAlignment   = 16
	stepsPerInstruction = 64 // real code takes about four
)

// inferredRule holds from an address up to the next inferredRule's. It is nil where nothing could be shown.
type inferredRule struct {
	from uint64
	rule *unwind.Rule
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
	order                []int     // each instruction's place in the list of those that the current attempt has reached
	unpadded             []int     // the first instruction from each one on that is not padding
	steps                int       // how many more layouts may be given out
}

// inferRules returns the rules of some code in address order. The function at entry has no caller, and gets none.
func inferRules(arch *unwind.Arch, code []byte, address, entry uint64) []inferredRule {
	a := newAnalysis(arch, code, address)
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
	return append(a.rules(), inferredRule{from: address + uint64(len(code))})
}

// newAnalysis decodes the code, and notes what its calls show.
func newAnalysis(arch *unwind.Arch, code []byte, address uint64) *analysis {
	a, decode := &analysis{arch: arch, called: map[uint64]bool{}, neverReturns: map[uint64]bool{}}, decodeX86
	if arch == unwind.ARM64 {
		decode = decodeARM64
	}
	a.code = make([]instruction, 0, len(code)/4)
	for at := 0; at < len(code); {
		in := decode(code[at:], address+uint64(at))
		if in.flow == flowCall && in.target != in.address+uint64(in.size) {
			a.called[in.target] = true
		}
		a.code, at = append(a.code, in), at+int(in.size)
	}

	count := len(a.code)
	a.layouts, a.settled, a.order = make([]*layout, count), make([]bool, count), make([]int, count)
	a.unpadded, a.steps = make([]int, count+1), stepsPerInstruction*count
	a.unpadded[count] = count
	for i, in := range slices.Backward(a.code) {
		next := a.unpadded[i+1]
		a.unpadded[i] = i
		if in.flow == flowPadding {
			a.unpadded[i] = next
		}
		if in.flow == flowCall && in.target != 0 && next < count && a.called[a.code[next].address] {
			a.neverReturns[in.target] = true
		}
	}
	return a
}

// rules has one entry for each run of instructions with the same layout.
func (a *analysis) rules() (rules []inferredRule) {
	shared := map[layout]*unwind.Rule{}
	for i, l := range a.layouts {
		var rule *unwind.Rule
		if l != nil {
			if rule = shared[*l]; rule == nil {
				rule = l.rule(a.arch)
				shared[*l] = rule
			}
		}
		if i == 0 || rule != rules[len(rules)-1].rule {
			rules = append(rules, inferredRule{a.code[i].address, rule})
		}
	}
	return rules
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
