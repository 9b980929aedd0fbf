package unwind

import "github.com/kprof/kprof/internal/gopcln"

var goStackSwitch = &Rule{Kind: FrameRecord, nullEnds: true}

// goRule uses frame sizes, since frame pointers alone would skip the caller of a leaf that has no frame.
func goRule(arch *Arch, f gopcln.Func, address uint64) (*Rule, uint64, bool) {
	grown, until, ok := f.FrameSize(address)
	size := int64(grown)
	var rule *Rule
	switch {
	case !ok || size < 0:
		return nil, 0, false
	case f.StartsStack():
		return startRule, until, true
	case f.SwitchesStack():
		return goStackSwitch, until, true
	case size == 0:
		rule = entryRule(arch)
	case arch.HasLinkRegister:
		// The link register is at the bottom of the frame, and the frame pointer just below it.
		rule = spRule(arch, size, -size, -size-8)
	default:
		rule = spRule(arch, size+8, -8, -16)
	}
	rule.inGo = true
	return rule, until, true
}
