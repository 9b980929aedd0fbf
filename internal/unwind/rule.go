package unwind

// Kind is a way to find a frame's caller.
type Kind uint8

// The kinds of Rule.
const (
	// Unknown code cannot be stepped out of.
	Unknown Kind = iota
	// Start is where a thread begins.
	Start
	// Computed is cfa = register + offset, or an expression; the caller's sp is the cfa.
	Computed
	// FrameRecord is caller's fp = [fp], caller's pc = [fp + 8].
	FrameRecord
)

// Rule says how to get from a frame to its caller. It holds no bytes of a mapped file.
type Rule struct {
	Kind Kind
	// Signal marks a signal's trampoline: nothing called it, and its caller was interrupted.
	Signal bool

	NullEnds      bool // a frame pointer of zero is the start of the stack
	InGo          bool // a saved frame pointer is always part of a frame record
	CFARegister   uint8
	ReturnColumn  uint8
	CFAOffset     int64
	CFAExpression string
	Saved         []SavedRegister
}

type SavedAs uint8

const (
	Unchanged    SavedAs = iota
	Undefined            // the caller's value is lost
	AtOffset             // [cfa + number]
	IsOffset             // cfa + number
	InRegister           // the register of that number
	AtExpression         // [expression]
	IsExpression         // expression
)

type SavedRegister struct {
	Register   uint8
	As         SavedAs
	Number     int64
	Expression string
}

// Rules that need no table.
var (
	NoRule = &Rule{Kind: Unknown}
	// FramePointerRule is for code that is made at run time.
	FramePointerRule = &Rule{Kind: FrameRecord}

	StartRule = &Rule{Kind: Start}
)

// SPRule is cfa = sp + size, with the return address and frame pointer at offsets from it, or zero for unsaved.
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

// EntryRule holds at a function's first instruction.
func EntryRule(arch *Arch) *Rule {
	if arch.HasLinkRegister {
		return SPRule(arch, 0, 0, 0)
	}
	return SPRule(arch, 8, -8, 0)
}

// SimpleRule is a rule that needs no registers but pc, sp, fp and the link register.
type SimpleRule struct {
	Kind   Kind
	FromFP bool  // cfa = fp + Offset, not sp + Offset
	Offset int64 // a multiple of 8
	// Where the return address and the frame pointer are saved, from the cfa. Zero means that they are not.
	ReturnAt, FPAt int64
}

// Simplify returns a rule of kind Unknown if this one is not simple.
func (r *Rule) Simplify(arch *Arch) SimpleRule {
	switch {
	case r.Kind == FrameRecord:
		return SimpleRule{Kind: FrameRecord, FromFP: true, Offset: 16, ReturnAt: -8, FPAt: -16}
	case r.Kind != Computed:
		return SimpleRule{Kind: r.Kind}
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
