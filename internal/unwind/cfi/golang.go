package cfi

import (
	"github.com/kprof/kprof/internal/objfile/gopcln"
	"github.com/kprof/kprof/internal/unwind"
)

var goStackSwitch = &unwind.Rule{Kind: unwind.FrameRecord, NullEnds: true}

// goRule derives a rule from the frame sizes in Go's function table.
// Frame pointers alone would skip the caller of a leaf that has no frame.
func goRule(arch *unwind.Arch, f gopcln.Func, address uint64) (*unwind.Rule, uint64, bool) {
	grown, until, ok := f.FrameSize(address)
	size := int64(grown)
	var rule *unwind.Rule
	switch {
	case !ok || size < 0:
		return nil, 0, false
	case f.StartsStack():
		return unwind.StartRule, until, true
	case f.SwitchesStack():
		return goStackSwitch, until, true
	case size == 0:
		rule = unwind.EntryRule(arch)
	case arch.HasLinkRegister:
		// The link register is at the bottom of the frame, and the frame pointer just below it.
		rule = unwind.SPRule(arch, size, -size, -size-8)
	default:
		rule = unwind.SPRule(arch, size+8, -8, -16)
	}
	rule.InGo = true
	return rule, until, true
}
