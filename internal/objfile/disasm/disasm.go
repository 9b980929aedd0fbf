// Package disasm turns x86-64 and arm64 machine code into instructions, on any machine.
package disasm

import (
	"debug/elf"
	"fmt"
	"strings"
)

// Flow says where control goes after an instruction.
type Flow uint8

// The kinds of Flow.
const (
	Next    Flow = iota
	Call         // a call or a system call, which comes back to the next instruction
	Branch       // a jump that may not be taken
	Jump         // a jump that always is
	Stop         // a return or a trap
	Unknown      // the bytes could not be decoded
)

// Instruction is one instruction, or a run of bytes that could not be decoded.
type Instruction struct {
	Address uint64
	Bytes   []byte
	// Text is in the GNU assembler's syntax. If Direct is set, it lacks its last operand, which is Target.
	Text string
	Flow Flow
	// Target is the address that the instruction goes to or refers to, if HasTarget is set.
	Target            uint64
	HasTarget, Direct bool
}

// End returns the address after the instruction.
func (i *Instruction) End() uint64 { return i.Address + uint64(len(i.Bytes)) }

// IsPadding reports whether the instruction is one that linkers put between functions.
func (i *Instruction) IsPadding() bool {
	return strings.Contains(i.Text, "nop") || i.Text == "int3" || i.Text == "xchg %ax,%ax" || i.Text == "udf #0"
}

// Supports reports whether Decode knows the code of such a file.
func Supports(class elf.Class, machine elf.Machine) bool {
	return class == elf.ELFCLASS64 && (machine == elf.EM_X86_64 || machine == elf.EM_AARCH64)
}

// Decode splits the code at an address into instructions. Every byte is in exactly one of them.
//
// Data among x86 code can look like the start of a longer instruction. So decoding begins anew at each address in starts,
// where an instruction is known to begin, and at the target of each jump that is known to be code.
func Decode(machine elf.Machine, code []byte, address uint64, starts []uint64) []Instruction {
	var decoded []Instruction
	if machine == elf.EM_AARCH64 {
		for at := 0; at < len(code); at += 4 {
			decoded = append(decoded, decodeARM64(code[at:min(at+4, len(code))], address+uint64(at)))
		}
		joinPages(decoded)
		return decoded
	}
	isStart := make([]bool, len(code))
	mark := func(start uint64) {
		if start-address < uint64(len(code)) {
			isStart[start-address] = true
		}
	}
	for _, start := range starts {
		mark(start)
	}
	for at, reachable := 0, true; at < len(code); {
		next := decodeX86(code[at:], address+uint64(at))
		for length := 1; length < len(next.Bytes); length++ {
			// The C library jumps over a lock prefix while it has one thread.
			if isStart[at+length] && (length > 1 || code[at] != lockPrefix) {
				next = undecoded(next.Bytes[:length], next.Address)
			}
		}
		reachable = reachable || isStart[at]
		if reachable && next.Direct {
			mark(next.Target)
		}
		reachable = reachable && next.Flow != Jump && next.Flow != Stop && next.Flow != Unknown
		decoded = append(decoded, next)
		at += len(next.Bytes)
	}
	return decoded
}

func undecoded(code []byte, address uint64) Instruction {
	spelled := make([]string, len(code))
	for i, b := range code {
		spelled[i] = fmt.Sprintf("0x%02x", b)
	}
	return Instruction{Address: address, Bytes: code, Text: ".byte " + strings.Join(spelled, ","), Flow: Unknown}
}
