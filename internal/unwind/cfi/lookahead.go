package cfi

import (
	"bytes"
	"cmp"
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"github.com/kprof/kprof/internal/unwind"
)

const maxLookahead = 2000 // instructions

// path is one way through the code after a frame's address.
type path struct {
	pc uint64
	// sp and pushed are offsets from the frame's own sp. A pop from below pushed takes a value that this path
	// pushed itself, so it restores none of the caller's registers.
	sp, pushed int64
	popped     []unwind.SavedRegister // their offsets are from the frame's sp
	// fromFP says that the path has set sp from the frame's own frame pointer, so that the offsets are from that.
	fromFP, changedFP bool
	// afterCall says that the path is real only if a call on it returns.
	afterCall bool
}

// lookAhead finds the rule for x86-64 assembly that has no table, as in GMP and video codecs, by abstract interpretation: it follows
// the code to a return and adds up what it does to the stack. It returns nil if it can follow no path that far,
// or if two paths disagree, as after a call that never returns.
func (t *Table) lookAhead(frame unwind.Frame) (rule *unwind.Rule) {
	type depth struct {
		sp     int64
		fromFP bool
	}
	seen := map[uint64]depth{}
	for todo := []path{{pc: frame.Address, afterCall: frame.IsReturn}}; len(todo) > 0 && len(seen) < maxLookahead; {
		p := &todo[len(todo)-1]
		inst, ok := decode(t.file.Memory(p.pc))
		other, again := seen[p.pc]
		if again && other.fromFP == p.fromFP && other.sp != p.sp {
			return nil
		}
		if !ok || again {
			todo = todo[:len(todo)-1]
			continue
		}
		seen[p.pc] = depth{p.sp, p.fromFP}
		p.pc += uint64(inst.Len)

		distance, jumps := inst.Args[0].(x86asm.Rel)
		switch {
		case inst.Op == x86asm.RET:
			// sp is aligned at a call. If it was not, the call never returns, and the path ran on into another function.
			if p.sp < 0 || p.sp%8 != 0 || frame.IsReturn && p.sp%16 == 0 && !p.fromFP {
				return nil
			}
			found := p.rule()
			if rule != nil && rule.CFARegister == found.CFARegister && rule.CFAOffset != found.CFAOffset {
				return nil
			}
			rule, todo = cmp.Or(rule, found), todo[:len(todo)-1]
		case inst.Op == x86asm.CALL:
			// Any call on the path may be one that never returns, so go on only where the code cannot be a function's start.
			p.afterCall = true
			if !continuesAfterCall(t.file.Memory(p.pc), p.pc) {
				todo = todo[:len(todo)-1]
			}
		case jumps && p.afterCall && max(distance, -distance) > pieceMargin:
			// The cold parts of many functions lie side by side, far from the rest, so this may be the next one's jump.
			if inst.Op == x86asm.JMP {
				todo = todo[:len(todo)-1]
			}
		case inst.Op == x86asm.JMP && jumps:
			p.pc += uint64(distance)
		case jumps:
			taken := *p
			taken.pc, taken.popped = p.pc+uint64(distance), slices.Clone(p.popped)
			todo = slices.Insert(todo, len(todo)-1, taken)
		case !p.step(inst):
			todo = todo[:len(todo)-1]
		}
	}
	return rule
}

// Functions start at aligned addresses, after padding.
func continuesAfterCall(code []byte, pc uint64) bool {
	next, ok := decode(code)
	return ok && next.Op != x86asm.NOP && pc%16 != 0
}

// step returns false at an instruction that leaves the path, or sets sp in a way that cannot be followed.
func (p *path) step(inst x86asm.Inst) bool {
	switch inst.Op {
	case x86asm.JMP, x86asm.ENTER, x86asm.INT, x86asm.UD2, x86asm.HLT, x86asm.LRET, x86asm.IRETQ:
		return false
	case x86asm.CMP, x86asm.TEST:
		return true
	case x86asm.LEAVE:
		return p.restoreSP(0) && p.step(x86asm.Inst{Op: x86asm.POP, Args: x86asm.Args{x86asm.RBP}})
	case x86asm.PUSH, x86asm.PUSHFQ:
		p.pushed = max(p.pushed, p.sp)
		p.sp -= 8
		return true
	case x86asm.POP, x86asm.POPFQ:
		if register, saved := calleeSaved(inst.Args[0]); saved && p.sp >= p.pushed {
			p.popped = append(p.popped, unwind.SavedRegister{Register: register, As: unwind.AtOffset, Number: p.sp})
		}
		p.sp, p.changedFP = p.sp+8, p.changedFP || isFP(inst.Args[0])
		return inst.Args[0] != x86asm.RSP
	}
	if inst.Args[0] != x86asm.RSP {
		p.changedFP = p.changedFP || isFP(inst.Args[0])
		return inst.Op != x86asm.XCHG || inst.Args[1] != x86asm.RSP
	}
	base, offset := sumOf(&inst)
	if base == x86asm.RBP {
		return p.restoreSP(int64(offset))
	}
	p.sp += int64(offset)
	return base == x86asm.RSP
}

// restoreSP follows sp = fp + offset, which shows that the function keeps a frame pointer.
func (p *path) restoreSP(offset int64) bool {
	p.sp, p.pushed, p.popped, p.fromFP = offset, offset, nil, true
	return !p.changedFP
}

func (p *path) rule() *unwind.Rule {
	rule := unwind.SPRule(unwind.AMD64, p.sp+8, -8, 0)
	if p.fromFP {
		rule.CFARegister = unwind.AMD64.FP
	}
	for _, saved := range p.popped {
		saved.Number -= rule.CFAOffset
		rule.Saved = append(rule.Saved, saved)
	}
	return rule
}

func calleeSaved(arg x86asm.Arg) (register uint8, ok bool) {
	switch arg {
	case x86asm.RBX:
		return 3, true
	case x86asm.RBP:
		return 6, true
	case x86asm.R12, x86asm.R13, x86asm.R14, x86asm.R15:
		return 12 + uint8(arg.(x86asm.Reg)-x86asm.R12), true
	}
	return 0, false
}

// decode gives the newer integer instructions that x86asm lacks, such as mulx and adcx, as moves of the same length.
func decode(code []byte) (_ x86asm.Inst, ok bool) {
	defer func() {
		if recover() != nil { // x86asm indexes past the end of some malformed instructions
			ok = false
		}
	}()
	const longest, move = 15, 0x8b
	code = code[:min(len(code), longest)]
	if bytes.HasPrefix(code, []byte(endbr64)) {
		return x86asm.Inst{Op: x86asm.NOP, Len: len(endbr64)}, true
	}
	if inst, err := x86asm.Decode(code, 64); err == nil && inst.Op != 0 {
		return inst, true
	}
	var operandsAt, immediate int
	if at := bytes.Index(code, []byte("\x0f\x38\xf6")); at == 1 || at == 2 {
		operandsAt = at + 3
	} else if len(code) > 4 && code[0] == 0xc4 && code[3] >= 0xf0 {
		operandsAt = 4
		if code[1]&0x1f == 3 {
			immediate = 1
		}
	}
	operands, err := x86asm.Decode(append([]byte{move}, code[operandsAt:]...), 64)
	return x86asm.Inst{Op: x86asm.MOV, Len: operandsAt + operands.Len - 1 + immediate}, operandsAt > 0 && err == nil
}
