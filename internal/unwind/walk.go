package unwind

// MaxFrames is the limit on a user stack's depth.
const MaxFrames = 1024

// Outcome says why a walk ended.
type Outcome uint8

// Only Complete is a stack that reached its thread's start.
const (
	Complete Outcome = iota
	NoTable
	NoFile
	NotMapped
	PastCopy
	BadRule
	TooDeep
	Not64Bit
	NoRoom
	NoMemory
	CodeReplaced
	OutcomeCount
)

func (o Outcome) String() string {
	return [...]string{
		Complete:     "whole",
		NoTable:      "code with neither an unwind table nor frame pointers",
		NoFile:       "a binary that could not be opened",
		NotMapped:    "code whose mapping is unknown",
		PastCopy:     "a stack that goes on outside the part that was copied",
		BadRule:      "an unwind table that leads to no caller",
		TooDeep:      "more than 1,024 frames",
		Not64Bit:     "a 32-bit process",
		NoRoom:       "kprof falling behind, which shortens stacks",
		NoMemory:     "stack memory that could not be read",
		CodeReplaced: "code that had just been replaced",
	}[o]
}

// Site is what is known of the code at a frame.
type Site struct {
	Rule *Rule // nil if the file could not be opened
	// NoCallBefore is set if the code is at hand, and no call could have returned to the frame.
	NoCallBefore bool
}

// Code looks a frame up, and returns false if no code is mapped there. A walk calls it once a frame, leaf first.
type Code func(Frame) (Site, bool)

// Walker follows stacks of one architecture.
type Walker struct {
	Arch *Arch
	// AddressMask clears the signature from a return address, where there is pointer authentication.
	AddressMask uint64
}

// Walk follows a stack for at most limit frames, and returns how many of those that it looked up are true.
func (w Walker) Walk(regs Registers, stack Stack, code Code, limit int) (int, Outcome) {
	failure := NotMapped
	for frames := 0; frames < limit; frames++ {
		frame := Frame{regs.PC, regs.PCIsReturn}
		site, ok := code(frame)
		if !ok || site.IsJunk(frame) {
			return frames, failure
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

// IsJunk reports whether a frame at this site cannot be real.
func (s Site) IsJunk(frame Frame) bool {
	return frame.IsReturn && s.NoCallBefore && s.Rule != nil && !s.Rule.Signal && s.Rule.Kind != Start
}

func (s Site) ends() (Outcome, bool) {
	switch {
	case s.Rule == nil:
		return NoFile, true
	case s.Rule.Kind == Start:
		return Complete, true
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
	if !copied && rule.NullEnds {
		return PastCopy, false
	}
	if !known || !copied || fp%8 != 0 || fp+16 <= regs.Values[w.Arch.SP] {
		return NoTable, false
	}
	*regs = Registers{PC: pc, SPIsLowerBound: w.Arch.HasLinkRegister}
	regs.Set(w.Arch.SP, fp+16)
	regs.Set(w.Arch.FP, callerFP)
	return 0, true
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
		return fp - uint64(fpAt), known && fpAt != 0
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

// Vet takes the addresses that the kernel found by following frame pointers, and returns how many are true:
// those up to the first function that keeps no frame record.
func (w Walker) Vet(addresses []uint64, firstIsReturn bool, code Code) (int, Outcome) {
	for i, address := range addresses {
		frame := Frame{address & w.AddressMask, i > 0 || firstIsReturn}
		site, ok := code(frame)
		if !ok || site.IsJunk(frame) {
			return i, NoTable
		}
		if outcome, ends := site.ends(); ends {
			return i + 1, outcome
		}
		if !site.Rule.keepsRecord(w.Arch) {
			return i + 1, NoMemory
		}
	}
	return len(addresses), NoMemory
}

func (r *Rule) keepsRecord(arch *Arch) bool {
	simple := r.Simplify(arch)
	if r.Kind == FrameRecord || r.InGo {
		return simple.FPAt != 0
	}
	// On arm64 a saved pair is the record; on x86-64 the register may be saved for any use.
	return simple.FPAt != 0 && simple.ReturnAt == simple.FPAt+8 && (simple.FromFP || arch.HasLinkRegister)
}
