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

	nullEnds      bool // a frame pointer of zero is the start of the stack
	inGo          bool // a saved frame pointer is always part of a frame record
	cfaRegister   uint8
	returnColumn  uint8
	cfaOffset     int64
	cfaExpression string
	saved         []savedRegister
}

type savedAs uint8

const (
	unchanged    savedAs = iota
	undefined            // the caller's value is lost
	atOffset             // [cfa + number]
	isOffset             // cfa + number
	inRegister           // the register of that number
	atExpression         // [expression]
	isExpression         // expression
)

type savedRegister struct {
	register   uint8
	as         savedAs
	number     int64
	expression string
}

// Rules that need no table.
var (
	NoRule = &Rule{Kind: Unknown}
	// FramePointerRule is for code that is made at run time.
	FramePointerRule = &Rule{Kind: FrameRecord}

	startRule = &Rule{Kind: Start}
)

// spRule is cfa = sp + size, with the return address and frame pointer at offsets from it, or zero for unsaved.
func spRule(arch *Arch, size, returnAt, fpAt int64) *Rule {
	rule := &Rule{Kind: Computed, cfaRegister: arch.SP, cfaOffset: size, returnColumn: arch.Return}
	if returnAt != 0 {
		rule.saved = append(rule.saved, savedRegister{register: arch.Return, as: atOffset, number: returnAt})
	}
	if fpAt != 0 {
		rule.saved = append(rule.saved, savedRegister{register: arch.FP, as: atOffset, number: fpAt})
	}
	return rule
}

// entryRule holds at a function's first instruction.
func entryRule(arch *Arch) *Rule {
	if arch.HasLinkRegister {
		return spRule(arch, 0, 0, 0)
	}
	return spRule(arch, 8, -8, 0)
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
	case r.Signal || r.cfaExpression != "" || r.cfaOffset%8 != 0 || r.returnColumn != arch.Return,
		r.cfaRegister != arch.SP && r.cfaRegister != arch.FP:
		return SimpleRule{}
	}
	simple := SimpleRule{Kind: Computed, FromFP: r.cfaRegister == arch.FP, Offset: r.cfaOffset}
	for _, saved := range r.saved {
		plain := saved.as == atOffset && saved.number != 0
		switch {
		case saved.register == arch.Return && plain:
			simple.ReturnAt = saved.number
		case saved.register == arch.FP && plain:
			simple.FPAt = saved.number
		case saved.register == arch.Return || saved.register == arch.FP || saved.register == arch.SP:
			return SimpleRule{}
		}
	}
	if simple.ReturnAt == 0 && !arch.HasLinkRegister {
		return SimpleRule{}
	}
	return simple
}
