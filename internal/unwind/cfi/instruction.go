package cfi

import (
	"golang.org/x/arch/x86/x86asm"

	"github.com/kprof/kprof/internal/objfile/disasm"
	"github.com/kprof/kprof/internal/unwind"
)

// flow says where control goes after an instruction.
type flow uint8

const (
	flowNext    flow = iota
	flowPadding      // a no-op, as lies between functions
	flowCall
	flowBranch // a jump that may not be taken
	flowJump
	flowReturn
	flowStop // a trap, or bytes that are no instruction
)

// instruction is what one instruction does to the stack and to control. Its effects happen in the order of the fields.
type instruction struct {
	address uint64
	target  uint64 // of a call or a jump; zero if it is indirect
	size    uint8
	flow    flow
	// marked says that functions usually begin with such an instruction.
	marked bool

	spFromFP bool  // sp = fp
	before   int32 // is added to sp
	// The first count registers are stored at sp + at and the word after it, or loaded from there.
	registers [2]uint8
	count     uint8
	loads     bool
	at        int32
	after     int32 // is added to sp

	fpFromSP bool // fp = sp + at
	// losesSP and losesFP say that sp or fp gets a value that the analysis cannot follow.
	losesSP, losesFP bool
}

func decodeX86(code []byte, address uint64) instruction {
	size := disasm.X86Length(code)
	in := instruction{address: address, size: uint8(max(size, 1))}
	if size == 0 {
		in.flow = flowStop
		return in
	}
	inst, ok := decode(code[:size])
	if !ok || inst.Len != size {
		return in // only vector and other new instructions are unknown, and they leave the stack alone
	}
	if distance, direct := inst.Args[0].(x86asm.Rel); direct {
		in.flow, in.target = flowBranch, address+uint64(size)+uint64(distance)
	}
	register, saved := calleeSaved(inst.Args[0])
	switch inst.Op {
	case x86asm.NOP:
		in.marked = string(code[:size]) == endbr64
		if !in.marked {
			in.flow = flowPadding
		}
	case x86asm.CALL:
		in.flow = flowCall
	case x86asm.JMP:
		in.flow = flowJump
	case x86asm.RET:
		in.flow = flowReturn
	case x86asm.INT, x86asm.UD1, x86asm.UD2, x86asm.HLT, x86asm.LRET, x86asm.IRETQ, x86asm.ENTER:
		in.flow = flowStop
	case x86asm.PUSH, x86asm.PUSHFQ:
		in.before = -8
		if saved {
			in.registers[0], in.count = register, 1
		}
	case x86asm.POP, x86asm.POPFQ:
		in.after, in.losesSP = 8, inst.Args[0] == x86asm.RSP
		if saved {
			in.registers[0], in.count, in.loads = register, 1, true
		}
	case x86asm.LEAVE:
		in.spFromFP, in.registers[0], in.count, in.loads, in.after = true, unwind.AMD64.FP, 1, true, 8
	case x86asm.XCHG:
		in.losesSP = inst.Args[0] == x86asm.RSP || inst.Args[1] == x86asm.RSP
		in.losesFP = isFP(inst.Args[0]) || isFP(inst.Args[1])
	case x86asm.CMP, x86asm.TEST, x86asm.BT:
	default:
		in.noteX86Result(&inst)
	}
	return in
}

func isFP(arg x86asm.Arg) bool {
	return arg == x86asm.RBP || arg == x86asm.EBP || arg == x86asm.BP || arg == x86asm.BPB
}

// noteX86Result handles an instruction that writes its first operand.
func (in *instruction) noteX86Result(inst *x86asm.Inst) {
	if inst.Args[0] != x86asm.RSP && !isFP(inst.Args[0]) {
		return
	}
	base, offset := sumOf(inst)
	switch {
	case inst.Args[0] == x86asm.RBP && base == x86asm.RSP:
		in.fpFromSP, in.at = true, offset
	case inst.Args[0] != x86asm.RSP:
		in.losesFP = true
	case base == x86asm.RSP || base == x86asm.RBP:
		in.spFromFP, in.before = base == x86asm.RBP, offset
	default:
		in.losesSP = true
	}
}

// sumOf gives an instruction's result as a register plus a constant. The register is nil if it is no such sum.
func sumOf(inst *x86asm.Inst) (x86asm.Arg, int32) {
	switch source := inst.Args[1].(type) {
	case x86asm.Reg:
		if inst.Op == x86asm.MOV {
			return source, 0
		}
	case x86asm.Mem:
		if inst.Op == x86asm.LEA && source.Index == 0 {
			return source.Base, int32(source.Disp)
		}
	case x86asm.Imm:
		switch inst.Op {
		case x86asm.ADD:
			return inst.Args[0], int32(source)
		case x86asm.SUB:
			return inst.Args[0], -int32(source)
		}
	}
	return nil, 0
}

func decodeARM64(code []byte, address uint64) instruction {
	in := instruction{address: address, size: 4}
	if len(code) < 4 {
		in.flow = flowStop
		return in
	}
	word := little.Uint32(code)
	in.marked = isPushOfRecord(code) || word == 0xd503233f || word == 0xd503245f // paciasp, bti c
	signed := func(low, bits int) int32 { return int32(word<<(32-low-bits)) >> (32 - bits) }
	goTo := func(kind flow, low, bits int) { in.flow, in.target = kind, address+4*uint64(signed(low, bits)) }
	const sp, fp = 31, 29
	first, base, second := uint8(word&31), uint8(word>>5&31), uint8(word>>10&31)
	switch {
	case word == 0xd503201f: // nop
		in.flow = flowPadding
	case word>>16 == 0, word&0xffe0001f == 0xd4200000: // udf, brk
		in.flow = flowStop
	case word>>26 == 0x25: // bl
		goTo(flowCall, 0, 26)
	case word>>26 == 0x05: // b
		goTo(flowJump, 0, 26)
	case word>>24 == 0x54, word>>25&0x3f == 0x1a: // b.cond, cbz, cbnz
		goTo(flowBranch, 5, 19)
	case word>>25&0x3f == 0x1b: // tbz, tbnz
		goTo(flowBranch, 5, 14)
	case word>>25 == 0x6b: // br, blr and ret, with or without authentication
		in.flow = [4]flow{flowJump, flowCall, flowReturn, flowStop}[word>>21&3]
	case word&0xbf800000 == 0x91000000: // add and sub of a constant
		amount := int32(word>>10&0xfff) << (12 * (word >> 22 & 1))
		if word>>30&1 != 0 {
			amount = -amount
		}
		switch {
		case first == sp && (base == sp || base == fp):
			in.spFromFP, in.before = base == fp, amount
		case first == fp && base == sp:
			in.fpFromSP, in.at = true, amount
		default:
			in.losesSP, in.losesFP = first == sp, first == fp
		}
	case word&0x3a000000 == 0x28000000 && base == sp: // ldp, stp
		scale := int32(4) << (word >> 31)
		if word>>26&1 != 0 {
			scale = 4 << (word >> 30)
		} else if scale == 8 {
			in.registers, in.count = [2]uint8{first, second}, 2
		}
		in.access(word>>22&1 != 0, word>>23&3, signed(15, 7)*scale)
	case word&0x3b200000 == 0x38000000 && base == sp: // ldr and str with a signed offset
		if word>>23 == 0x1f0 {
			in.registers[0], in.count = first, 1
		}
		in.access(word>>22&1 != 0, word>>10&3, signed(12, 9))
	case word&0xff800000 == 0xf9000000 && base == sp: // ldr and str with an unsigned offset
		in.registers[0], in.count = first, 1
		in.access(word>>22&1 != 0, 0, int32(word>>10&0xfff)*8)
	case first == sp:
		// Register 31 is sp only for add and sub of an extended register, for logic with a constant, and for addvl.
		in.losesSP = word&0x3fe00000 == 0x0b200000 || word&0x1f800000 == 0x12000000 && word>>29&3 != 3 || word&0xffa0f800 == 0x04205000
	case first == fp:
		isArithmetic := word>>26&7 == 4 || word>>25&7 == 5
		isLoad := word&0x0e000000 == 0x08000000 && word>>22&3 != 0
		in.losesFP = isArithmetic || isLoad
	}
	return in
}

// access notes an arm64 load or store at sp. The mode is that of its encoding.
func (in *instruction) access(loads bool, mode uint32, offset int32) {
	const postIndex, preIndex = 1, 3
	switch in.loads = loads; mode {
	case postIndex:
		in.after = offset
	case preIndex:
		in.before = offset
	default:
		in.at = offset
	}
}
