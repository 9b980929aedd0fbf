package cfi

import "github.com/kprof/kprof/internal/unwind"

// layout is a function's frame before one of its instructions. Every number is a distance below the cfa.
type layout struct {
	sp     int32
	spLost bool  // as after alloca; fp is then set
	fp     int32 // zero unless the frame pointer was set from sp
	// saved has the slot of each of the caller's registers, or zero for one that is still in place.
	saved [unwind.RegisterCount]int32
}

func entryLayout(arch *unwind.Arch) *layout {
	l := new(layout)
	if !arch.HasLinkRegister {
		l.sp, l.saved[arch.Return] = 8, 8
	}
	return l
}

// hasRecord reports whether the frame pointer points at the caller's frame pointer and the return address.
func (l *layout) hasRecord(arch *unwind.Arch) bool {
	return l.fp != 0 && l.saved[arch.FP] == l.fp && l.saved[arch.Return] == l.fp-8
}

// agrees reports whether two paths with these layouts can meet.
func (l *layout) agrees(other *layout, arch *unwind.Arch) bool {
	if l.saved[arch.FP] != other.saved[arch.FP] || l.saved[arch.Return] != other.saved[arch.Return] {
		return false
	}
	return l.hasRecord(arch) && l.fp == other.fp || l.sp == other.sp && !l.spLost && !other.spLost
}

// after returns the layout that an instruction leaves, or nil if no function could run it with this one.
func (l *layout) after(in *instruction, arch *unwind.Arch) *layout {
	if in.before == 0 && in.after == 0 && in.count == 0 && !in.spFromFP && !in.fpFromSP && !in.losesSP && !in.losesFP {
		return l
	}
	next := *l
	if in.spFromFP {
		if l.fp == 0 {
			return nil
		}
		next.sp, next.spLost = l.fp, false
	}
	next.sp -= in.before
	for i, register := range in.registers[:in.count] {
		next.move(register, next.sp-in.at-8*int32(i), in.loads, arch)
	}
	next.sp -= in.after
	if in.fpFromSP || in.losesFP {
		if next.saved[arch.FP] == 0 {
			return nil // the caller's value would be lost
		}
		next.fp = 0
		if in.fpFromSP {
			next.fp = next.sp - in.at
		}
	}
	next.spLost = next.spLost || in.losesSP
	if next.spLost && (next.fp == 0 || in.fpFromSP) || !next.spLost && next.sp < entryLayout(arch).sp {
		return nil
	}
	for register, slot := range next.saved {
		if slot > next.sp && !next.spLost {
			next.saved[register] = 0
		}
	}
	return &next
}

// move notes that a register is stored in a slot, or loaded from it.
func (l *layout) move(register uint8, slot int32, loads bool, arch *unwind.Arch) {
	const firstCalleeSaved = 19 // on arm64; the x86-64 decoder reports no others
	switch {
	case l.spLost, arch.HasLinkRegister && (register < firstCalleeSaved || register == arch.SP):
	case !loads && l.saved[register] == 0 && slot > 0:
		l.saved[register] = slot
	case loads && l.saved[register] == slot:
		l.saved[register] = 0
	}
	if loads && register == arch.FP {
		l.fp = 0
	}
}

func (l *layout) rule(arch *unwind.Arch) *unwind.Rule {
	rule := unwind.SPRule(arch, int64(l.sp), 0, 0)
	if l.spLost || l.hasRecord(arch) {
		rule.CFARegister, rule.CFAOffset = arch.FP, int64(l.fp)
	}
	rule.NoRecord = !l.hasRecord(arch)
	for register, slot := range l.saved {
		if slot != 0 {
			rule.Saved = append(rule.Saved, unwind.SavedRegister{Register: uint8(register), As: unwind.AtOffset, Number: -int64(slot)})
		}
	}
	return rule
}
