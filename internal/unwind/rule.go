package unwind

// Kind is a way to find a frame's caller.
type Kind uint8

// The kinds of Rule.
const (
	// Unknown means that there is no way to find the caller.
	Unknown Kind = iota
	// Start marks the function in which a thread begins, which has no caller.
	Start
	// Computed finds the canonical frame address (cfa), which is the caller's sp, as register + offset or
	// by an expression. The caller's other registers are then restored as Rule.Saved says.
	Computed
	// FrameRecord follows the frame pointer: caller's fp = [fp], caller's pc = [fp + 8].
	// Where Rule.CFAOffset is set, the caller's sp is that far above fp.
	FrameRecord
	// SignalContext, Goroutine and CgoCall are kinds of SimpleRule that lead to another stack, which only the BPF unwinder can read.
	// For SignalContext, the kernel's struct sigcontext lies at sp + Offset.
	SignalContext
	// Goroutine leads from Go's scheduler stack to the goroutine that it works for, whose registers the runtime has saved.
	// The offset of the cfa is that of curg in the runtime's m, and the frame pointer's is that of sched.bp in its g.
	Goroutine
	// CgoCall leads from C to the Go function that called it, on arm64. The offset of the cfa is the size of asmcgocall's frame.
	CgoCall
)

// A frame record is the caller's frame pointer and the return address.
const recordSize = 16

// Rule says how to get from a frame to its caller. Registers have their DWARF numbers, and [x] is the word at address x.
// A Rule holds no bytes of a mapped file, so it may outlive the file. Rules are shared, and must not be changed.
type Rule struct {
	Kind Kind
	// Signal marks a signal's trampoline. No call leads to it, and the next frame's address is that of the
	// interrupted instruction, not a return address.
	Signal bool
	// ContextAt is the offset from sp of the kernel's struct sigcontext, or zero if the trampoline is not the usual one.
	ContextAt int64

	// Unproven says of a FrameRecord rule that the code may keep no frame pointer, so each frame must show that it does.
	Unproven bool
	// NullEnds says of a FrameRecord rule that a frame pointer of zero marks the start of the stack.
	NullEnds bool
	// NoRecord says of a Computed rule on arm64 that the function has not set the frame pointer, though it may have saved it.
	NoRecord bool
	// InGo marks Go code, in which a saved frame pointer is always part of a frame record.
	InGo bool

	// CFARegister and CFAOffset give cfa = register + offset, unless CFAExpression is set.
	CFARegister uint8
	// ReturnColumn is the register that holds the caller's pc once Saved has been applied.
	ReturnColumn uint8
	CFAOffset    int64
	// CFAExpression is the bytes of a DWARF expression whose value is the cfa, or "".
	CFAExpression string
	// Saved lists the registers whose values differ in the caller. The others keep theirs.
	Saved []SavedRegister
}

// SavedAs is a way to recover the value that a register had in the caller. These are DWARF's register rules.
type SavedAs uint8

// Each comment gives the caller's value. An expression starts with the cfa on its stack.
const (
	Unchanged    SavedAs = iota // the same as in this frame
	Undefined                   // lost
	AtOffset                    // [cfa + Number]
	IsOffset                    // cfa + Number
	InRegister                  // this frame's value of register Number
	AtExpression                // [Expression]
	IsExpression                // Expression
)

// SavedRegister says how to recover one of the caller's registers.
type SavedRegister struct {
	Register   uint8   // the register to recover
	As         SavedAs // which of the fields below is used, and how
	Number     int64   // an offset from the cfa, or another register
	Expression string  // the bytes of a DWARF expression
}

// These rules need no unwind table.
var (
	// NoRule ends a walk with a truncated stack.
	NoRule = &Rule{Kind: Unknown}
	// FramePointerRule is for code that is known to keep frame pointers.
	FramePointerRule = &Rule{Kind: FrameRecord}
	// UnprovenRule is for generated code of which nothing is known.
	UnprovenRule = &Rule{Kind: FrameRecord, Unproven: true}
	// StartRule ends a walk with a complete stack.
	StartRule = &Rule{Kind: Start}
)

// SPRule returns the rule cfa = sp + size, return address = [cfa + returnAt], caller's fp = [cfa + fpAt].
// An offset of zero means that the value is still in its register.
func SPRule(arch *Arch, size, returnAt, fpAt int64) *Rule {
	rule := &Rule{Kind: Computed, CFARegister: arch.SP, CFAOffset: size, ReturnColumn: arch.Return}
	if returnAt != 0 {
		rule.Saved = append(rule.Saved, SavedRegister{Register: arch.Return, As: AtOffset, Number: returnAt})
	}
	if fpAt != 0 {
		rule.Saved = append(rule.Saved, SavedRegister{Register: arch.FP, As: AtOffset, Number: fpAt})
	}
	return rule
}

// EntryRule returns the rule that holds at any function's first instruction.
func EntryRule(arch *Arch) *Rule {
	if arch.HasLinkRegister {
		return SPRule(arch, 0, 0, 0)
	}
	return SPRule(arch, 8, -8, 0)
}

// SimpleRule is a rule that needs no registers but pc, sp, fp and the link register. The BPF unwinder runs only these.
type SimpleRule struct {
	Kind   Kind
	FromFP bool  // cfa = fp + Offset, not sp + Offset
	Offset int64 // a multiple of 8
	// ReturnAt and FPAt are the offsets from the cfa at which the return address and the frame pointer are saved.
	// Zero means that the value is still in its register.
	ReturnAt, FPAt int64
}

// Simplify returns the equivalent SimpleRule, or one of kind Unknown if there is none.
func (r *Rule) Simplify(arch *Arch) SimpleRule {
	switch {
	case r.Unproven:
		return SimpleRule{}
	case r.Kind == Goroutine:
		return SimpleRule{Kind: Goroutine, Offset: r.CFAOffset, FPAt: r.Saved[0].Number}
	case r.Kind == Computed && r.Signal && r.ContextAt != 0:
		return SimpleRule{Kind: SignalContext, Offset: r.ContextAt}
	case r.Kind == FrameRecord:
		size := max(r.CFAOffset, recordSize)
		return SimpleRule{Kind: FrameRecord, FromFP: true, Offset: size, ReturnAt: 8 - size, FPAt: -size}
	case r.Kind != Computed:
		return SimpleRule{Kind: r.Kind, Offset: r.CFAOffset}
	case r.Signal || r.CFAExpression != "" || r.CFAOffset%8 != 0 || r.ReturnColumn != arch.Return,
		r.CFARegister != arch.SP && r.CFARegister != arch.FP:
		return SimpleRule{}
	}
	simple := SimpleRule{Kind: Computed, FromFP: r.CFARegister == arch.FP, Offset: r.CFAOffset}
	for _, saved := range r.Saved {
		plain := saved.As == AtOffset && saved.Number != 0
		switch {
		case saved.Register == arch.Return && plain:
			simple.ReturnAt = saved.Number
		case saved.Register == arch.FP && plain:
			simple.FPAt = saved.Number
		case saved.Register == arch.Return || saved.Register == arch.FP || saved.Register == arch.SP:
			return SimpleRule{}
		}
	}
	if simple.ReturnAt == 0 && !arch.HasLinkRegister {
		return SimpleRule{}
	}
	return simple
}
