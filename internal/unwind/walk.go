package unwind

// MaxFrames is the limit on a user stack's depth.
const MaxFrames = 1024

// Site is what a walk needs to know of the code at one frame's address.
type Site struct {
	Rule *Rule // nil if the file could not be opened
	// NoCallBefore is set if the code could be read, and the instruction before the address is not a call.
	NoCallBefore bool
	// AfterClone is set for the instruction after glibc's clone system call, where a thread whose rax is zero has just begun.
	AfterClone bool
	// HandOver is set for code that a runtime has to follow. A walk ends before it, and leaves its registers there.
	HandOver *Registers
}

// Code looks a frame up, and returns false if no code is mapped there. A walk calls it once a frame, leaf first.
type Code func(Frame) (Site, bool)

// Walker follows stacks of one architecture.
type Walker struct {
	Arch *Arch
	// AddressMask clears the signature from a return address, where there is pointer authentication.
	AddressMask uint64
	// MayBeReturn reports whether a call could have left a word on the stack. Without it, no Unproven rule is followed.
	MayBeReturn func(word uint64) bool
	// StackPointer, unless it is nil, is set to each frame's before Walk looks that frame up.
	StackPointer *uint64
}

// Walk follows a stack for at most limit frames, which the caller sees through its calls of code. It returns how many
// of those frames are real, since the last one looked up may not be, and why the walk ended.
func (w Walker) Walk(regs Registers, stack Stack, code Code, limit int) (int, Outcome) {
	failure := NotMapped
	for frames := 0; frames < limit; frames++ {
		frame := Frame{regs.PC, regs.PCIsReturn}
		if w.StackPointer != nil {
			*w.StackPointer = regs.Values[w.Arch.SP]
		}
		site, ok := code(frame)
		if !ok || site.IsJunk(frame) {
			return frames, failure
		}
		if site.HandOver != nil {
			*site.HandOver = regs
			return frames, HandedOver
		}
		if rax, known := regs.get(0); site.AfterClone && known && rax == 0 {
			return frames + 1, Complete
		}
		if outcome, ends := site.ends(); ends {
			return frames + 1, outcome
		}

		var outcome Outcome
		if site.Rule.Kind == FrameRecord {
			failure = NoTable
			outcome, ok = w.followRecord(&regs, stack, site.Rule)
		} else {
			failure = BadRule
			outcome, ok = w.compute(&regs, stack, site.Rule)
		}
		if !ok {
			return frames + 1, outcome
		}
		regs.PC &= w.AddressMask
		regs.PCIsReturn = !site.Rule.Signal
	}
	return limit, TooDeep
}

// IsJunk reports whether a frame cannot be real, because it has a return address that no call could have pushed.
func (s Site) IsJunk(frame Frame) bool {
	return frame.IsReturn && s.NoCallBefore && s.Rule != nil && !s.Rule.Signal && s.Rule.Kind != Start
}

func (s Site) ends() (Outcome, bool) {
	switch {
	case s.Rule == nil:
		return NoFile, true
	case s.Rule.Kind == Start:
		return Complete, true
	case s.Rule.Kind == Goroutine, s.Rule.Kind == CgoCall:
		return PastCopy, true
	}
	return NoTable, s.Rule.Kind == Unknown
}

func (w Walker) followRecord(regs *Registers, stack Stack, rule *Rule) (Outcome, bool) {
	fp, known := regs.get(uint64(w.Arch.FP))
	if known && fp == 0 && rule.NullEnds {
		return Complete, false
	}
	callerFP, _ := stack.read(fp)
	pc, copied := stack.read(fp + 8)
	if !copied && rule.InGo && fp != 0 {
		return PastCopy, false
	}
	// Go's stacks may lie next to each other, in either order.
	if !known || !copied || fp%8 != 0 || fp+recordSize <= regs.Values[w.Arch.SP] && !rule.InGo {
		return NoTable, false
	}
	if rule.Unproven && !w.ownsRecord(regs, stack, fp, pc) {
		return NoTable, false
	}
	*regs = Registers{PC: pc, SPIsLowerBound: w.Arch.HasLinkRegister && rule.CFAOffset == 0}
	regs.Set(w.Arch.SP, fp+uint64(max(rule.CFAOffset, recordSize)))
	regs.Set(w.Arch.FP, callerFP)
	return 0, true
}

// ownsRecord reports whether the frame record at fp, which holds pc, must be this frame's own.
// Were it an older frame's, this frame's return address would lie between sp and it, or be in the link register.
func (w Walker) ownsRecord(regs *Registers, stack Stack, fp, pc uint64) bool {
	const maxFrameSize = 16 << 10
	sp := regs.Values[w.Arch.SP]
	if w.MayBeReturn == nil || fp-sp > maxFrameSize {
		return false
	}
	if w.Arch.HasLinkRegister && !regs.PCIsReturn && (regs.Values[w.Arch.Return]^pc)&w.AddressMask != 0 {
		return false
	}
	for at := sp; at < fp; at += 8 {
		if word, copied := stack.read(at); !copied || w.MayBeReturn(word&w.AddressMask) {
			return false
		}
	}
	return true
}

func (w Walker) compute(regs *Registers, stack Stack, rule *Rule) (Outcome, bool) {
	cfa, ok := w.frameAddress(regs, stack, rule)
	if !ok {
		return BadRule, false
	}
	callee := *regs
	regs.SPIsLowerBound = false
	regs.Set(w.Arch.SP, cfa)
	if callee.PCIsReturn {
		regs.Known &^= 1 << w.Arch.Return // the call overwrote it
	}
	failure := BadRule
	for i := range rule.Saved {
		saved := &rule.Saved[i]
		if value, ok := saved.restore(&callee, stack, cfa); ok {
			regs.Set(saved.Register, value)
			continue
		}
		// In an epilogue a table still names the slots that have been popped. perf copies nothing below sp, but the registers are restored.
		if saved.As == AtOffset && !callee.PCIsReturn && saved.Register != rule.ReturnColumn && cfa+uint64(saved.Number) < callee.Values[w.Arch.SP] {
			continue
		}
		regs.Known &^= 1 << saved.Register
		if saved.As == AtOffset || saved.As == AtExpression {
			failure = PastCopy
		}
	}
	if regs.PC, ok = regs.get(uint64(rule.ReturnColumn)); !ok {
		return failure, false
	}

	sp, calleeSP := regs.Values[w.Arch.SP], callee.Values[w.Arch.SP]
	if !rule.Signal && (sp < calleeSP || sp == calleeSP && callee.PCIsReturn) {
		return BadRule, false
	}
	if rule.Signal && w.Arch.HasLinkRegister && rule.ReturnColumn != w.Arch.Return {
		regs.Known &^= 1 << rule.ReturnColumn // it was borrowed for the pc
	}
	return 0, true
}

func (w Walker) frameAddress(regs *Registers, stack Stack, rule *Rule) (uint64, bool) {
	if rule.CFAExpression != "" {
		return Evaluate(rule.CFAExpression, regs, stack)
	}
	if regs.SPIsLowerBound && rule.CFARegister == w.Arch.SP {
		// If this function made a frame record, the frame pointer shows where its frame is.
		fpAt := rule.Simplify(w.Arch).FPAt
		fp, known := regs.get(uint64(w.Arch.FP))
		return fp - uint64(fpAt), known && fpAt != 0 && !rule.NoRecord
	}
	base, known := regs.get(uint64(rule.CFARegister))
	return base + uint64(rule.CFAOffset), known
}

func (s *SavedRegister) restore(callee *Registers, stack Stack, cfa uint64) (uint64, bool) {
	switch s.As {
	case AtOffset:
		return stack.read(cfa + uint64(s.Number))
	case IsOffset:
		return cfa + uint64(s.Number), true
	case InRegister:
		return callee.get(uint64(s.Number))
	case IsExpression:
		return Evaluate(s.Expression, callee, stack, cfa)
	case AtExpression:
		if address, ok := Evaluate(s.Expression, callee, stack, cfa); ok {
			return stack.read(address)
		}
	}
	return 0, false
}
