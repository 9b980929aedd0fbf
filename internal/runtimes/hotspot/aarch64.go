package hotspot

import "github.com/kprof/kprof/internal/unwind"

// The caller's sp moved from x13 to x19 in JDK 20, and a return keeps it in x9 or x20.
var arm64 = &cpu{
	Arch: unwind.ARM64, bytecodeSlot: 9, bytecodeRegister: 22,
	senderRegisters: []uint8{19, 13, 9, 20},
	noFrame:         shape{fpInRegister: true, returnInRegister: true},
	prologue:        arm64Prologue, epilogue: arm64Epilogue, pushed: arm64Pushed, callBefore: arm64CallBefore,
}

// instruction is one of arm64's. Each pattern below is the instruction with its operand left out, and the mask that does so.
type instruction uint32

type pattern struct{ mask, bits instruction }

var (
	subSP         = pattern{0xff8003ff, 0xd10003ff} // sub sp, sp, #n
	subSPRegister = pattern{0xffe003ff, 0xcb2003ff} // sub sp, sp, xn
	addSP         = pattern{0xff8003ff, 0x910003ff} // add sp, sp, #n
	addSPRegister = pattern{0xffe003ff, 0x8b2003ff} // add sp, sp, xn
	storePair     = pattern{0xffc07fff, 0xa9007bfd} // stp fp, lr, [sp, #n]
	pushPair      = pattern{0xffffffff, 0xa9bf7bfd} // stp fp, lr, [sp, #-16]!
	loadPair      = pattern{0xffc07fff, 0xa9407bfd} // ldp fp, lr, [sp, #n]
	popPair       = pattern{0xffffffff, 0xa8c17bfd} // ldp fp, lr, [sp], #16
	popOthers     = pattern{0xffff83e0, 0xa8c103e0} // ldp xn, xm, [sp], #16
	spFromFP      = pattern{0xffffffff, 0x910003bf} // mov sp, fp
	ret           = pattern{0xffffffff, 0xd65f03c0}
	branch        = pattern{0xfc000000, 0x14000000}
	branchTo      = pattern{0xfffffc1f, 0xd61f0000} // br xn
	call          = pattern{0xfc000000, 0x94000000}
	callTo        = pattern{0xfffffc1f, 0xd63f0000} // blr xn
	pageOf        = pattern{0x9f000000, 0x90000000} // adrp
	addNumber     = pattern{0xffc00000, 0x91000000} // add xd, xn, #n
	moveWide      = pattern{0xdf800000, 0xd2800000} // movz or movk
)

func (i instruction) is(p pattern) bool { return i&p.mask == p.bits }

// amount is the operand of an addition or subtraction.
func (i instruction) amount() uint64 { return uint64(i>>10&0xfff) << (12 * (i >> 22 & 1)) }

// distance is the operand of a branch or call.
func (i instruction) distance() uint64 { return uint64(int32(i) << 6 >> 4) }

func instructionAt(code []byte, index int) instruction {
	return instruction(little.Uint32(code[4*index:]))
}

// The link register and fp hold the caller's values until the frame is complete, but for a wrapper's, which sets fp once it is pushed.
func arm64Prologue(code []byte, frameSize uint64) (shape, bool) {
	built := shape{fpInRegister: true, returnInRegister: true}
	for n := 0; n < len(code)/4 && built != (shape{size: frameSize}); n++ {
		switch i := instructionAt(code, n); {
		case i.is(subSP):
			built.size += i.amount()
		case i.is(subSPRegister):
			built.size = frameSize
		case i.is(pushPair):
			built = shape{size: built.size + 16}
		case i.is(storePair):
			built = shape{size: built.size}
		}
	}
	return built, built == shape{size: frameSize}
}

func arm64Epilogue(code []byte, pc uint64, blob extent) (shape, bool) {
	left := shape{fpInRegister: true, returnInRegister: true}
	for n := range len(code) / 4 {
		switch i := instructionAt(code, n); {
		case i.is(addSP):
			left.size += i.amount()
		case i.is(popPair):
			left = shape{size: left.size + 16}
		case i.is(ret):
			return left, true
		case i.is(branch):
			return left, !blob.contains(pc + 4*uint64(n) + i.distance())
		case i.is(loadPair), i.is(addSPRegister), i.is(spFromFP), i.is(subSP), i.is(call), i.is(callTo), i.is(branchTo):
			return left, false
		}
	}
	return left, false
}

func arm64Pushed(code []byte) uint64 {
	for n := range len(code) / 4 {
		if i := instructionAt(code, n); i.is(popOthers) {
			return 16
		} else if !i.is(call) && !i.is(callTo) && !i.is(pageOf) && !i.is(addNumber) || i.is(addSP) {
			break
		}
	}
	return 0
}

func arm64CallBefore(code []byte, address uint64) (target uint64, ok bool) {
	first, second, third, last := instructionAt(code, 0), instructionAt(code, 1), instructionAt(code, 2), instructionAt(code, 3)
	switch {
	case last.is(call):
		return address - 4 + last.distance(), true
	case !last.is(callTo):
		return 0, false
	case second.is(pageOf) && third.is(addNumber):
		pages := int64(int32(second)<<8>>13)<<2 | int64(second>>29&3)
		return (address-12)&^0xfff + uint64(pages<<12) + third.amount(), true
	case first.is(moveWide) && second.is(moveWide) && third.is(moveWide):
		for _, i := range []instruction{first, second, third} {
			target |= uint64(i>>5&0xffff) << (16 * (i >> 21 & 3))
		}
	}
	return target, true
}
