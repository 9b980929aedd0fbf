package hotspot

import "github.com/kprof/kprof/internal/unwind"

// longestCall is how many bytes before a return address are looked at.
const longestCall = 16

// cpu is what differs between HotSpot's ports. Registers have their DWARF numbers.
type cpu struct {
	*unwind.Arch
	// bytecodeSlot is how many words below its frame pointer the interpreter saves its place. Running, it has that in bytecodeRegister.
	bytecodeSlot     uint64
	bytecodeRegister uint8
	// While the interpreter builds or removes a frame, the return address and the caller's sp are in one each of these.
	returnRegisters, senderRegisters []uint8
	// noFrame is the shape at a function's first instruction.
	noFrame shape

	// prologue runs the code from a method's entry up to where it was stopped. done says that its frame is complete.
	prologue func(code []byte, frameSize uint64) (built shape, done bool)
	// epilogue looks ahead from where a method was stopped, and returns false unless it has begun to remove its frame.
	epilogue func(code []byte, pc uint64, blob extent) (left shape, ok bool)
	// pushed looks ahead for bytes that are about to be popped, as they are around the call of a subtype check.
	pushed func(code []byte) uint64
	// callBefore takes the longestCall bytes before an address. It returns a target of zero for an indirect call.
	callBefore func(code []byte, address uint64) (target uint64, ok bool)
}

func cpuOf(arch *unwind.Arch) *cpu {
	if arch == unwind.ARM64 {
		return arm64
	}
	return amd64
}
