package hotspot

import (
	"bytes"

	"golang.org/x/arch/x86/x86asm"

	"github.com/kprof/kprof/internal/unwind"
)

const rax, rbx, r13 = 0, 3, 13

var amd64 = &cpu{
	Arch: unwind.AMD64, bytecodeSlot: 8, bytecodeRegister: r13,
	returnRegisters: []uint8{rax, r13}, senderRegisters: []uint8{r13, rbx},
	noFrame:  shape{size: 8, fpInRegister: true},
	prologue: x86Prologue, epilogue: x86Epilogue, pushed: x86Pushed, callBefore: x86CallBefore,
}

// decodeX86 refuses vector instructions, which the library would take for others. No prologue or epilogue has one.
func decodeX86(code []byte) (x86asm.Inst, bool) {
	if len(code) == 0 || code[0] == 0xc4 || code[0] == 0xc5 || code[0] == 0x62 {
		return x86asm.Inst{}, false
	}
	inst, err := x86asm.Decode(code, 64)
	return inst, err == nil && inst.Op != 0
}

// A prologue is "push rbp; sub rsp, N" or "sub rsp, N; mov [rsp+N-8], rbp", among instructions that leave the stack alone.
func x86Prologue(code []byte, frameSize uint64) (shape, bool) {
	built := shape{size: 8, fpInRegister: true}
	for len(code) > 0 && built != (shape{size: frameSize}) {
		inst, ok := decodeX86(code)
		if !ok {
			return built, true
		}
		code = code[inst.Len:]
		amount, _ := inst.Args[1].(x86asm.Imm)
		to, _ := inst.Args[0].(x86asm.Mem)
		switch {
		case inst.Op == x86asm.PUSH && inst.Args[0] == x86asm.RBP:
			built = shape{size: built.size + 8}
		case inst.Op == x86asm.SUB && inst.Args[0] == x86asm.RSP:
			built.size += uint64(amount)
		case inst.Op == x86asm.MOV && to.Base == x86asm.RSP && inst.Args[1] == x86asm.RBP:
			built.fpInRegister = false
		}
	}
	return built, built == shape{size: frameSize}
}

// An epilogue is "add rsp, N; pop rbp" or "leave", then a poll for a safepoint, and a return or a jump out of the blob.
func x86Epilogue(code []byte, pc uint64, blob extent) (shape, bool) {
	left := shape{size: 8, fpInRegister: true}
	for {
		inst, ok := decodeX86(code)
		if !ok {
			return left, false
		}
		code, pc = code[inst.Len:], pc+uint64(inst.Len)
		switch inst.Op {
		case x86asm.POP:
			if inst.Args[0] != x86asm.RBP {
				return left, false
			}
			left = shape{size: 16}
		case x86asm.RET:
			return left, true
		case x86asm.JMP:
			distance, direct := inst.Args[0].(x86asm.Rel)
			return left, direct && !blob.contains(pc+uint64(distance))
		case x86asm.MOV, x86asm.LEA:
			if inst.Args[0] == x86asm.RSP {
				return left, false
			}
		case x86asm.CMP, x86asm.TEST, x86asm.JA, x86asm.JNE, x86asm.NOP:
		default:
			return left, false
		}
	}
}

func x86Pushed(code []byte) uint64 {
	words := 0
	for inst, ok := decodeX86(code); ok; inst, ok = decodeX86(code) {
		if inst.Op == x86asm.PUSH {
			words--
		} else if inst.Op == x86asm.POP {
			words++
		} else if inst.Op != x86asm.CALL {
			break
		}
		code = code[inst.Len:]
	}
	return 8 * uint64(max(words, 0))
}

func x86CallBefore(code []byte, address uint64) (uint64, bool) {
	end := len(code)
	switch {
	case bytes.HasSuffix(code, []byte{0x41, 0xff, 0xd2}) && bytes.HasPrefix(code[end-13:], []byte{0x49, 0xba}): // mov r10, target; call r10
		return little.Uint64(code[end-11:]), true
	case code[end-5] == 0xe8:
		return address + uint64(int32(little.Uint32(code[end-4:]))), true
	}
	return 0, code[end-2] == 0xff && code[end-1]&0xf8 == 0xd0 // call register
}
