// Package unwind follows a user stack: registers, stack bytes and call-frame information in, frames out.
// It opens and reads no file of its own.
package unwind

import (
	"debug/elf"
	"encoding/binary"
)

var little = binary.LittleEndian

// Arch gives the DWARF numbers of the registers that unwinding is about.
type Arch struct {
	SP, FP uint8
	// Return is the link register, or on x86-64 the column that stands for the return address.
	Return          uint8
	HasLinkRegister bool
}

// The architectures that can be unwound.
var (
	AMD64 = &Arch{SP: 7, FP: 6, Return: 16}
	ARM64 = &Arch{SP: 31, FP: 29, Return: 30, HasLinkRegister: true}
)

// ArchOf returns nil for a file that cannot be unwound.
func ArchOf(class elf.Class, machine elf.Machine) *Arch {
	switch {
	case class == elf.ELFCLASS64 && machine == elf.EM_X86_64:
		return AMD64
	case class == elf.ELFCLASS64 && machine == elf.EM_AARCH64:
		return ARM64
	}
	return nil
}

// RegisterCount bounds the DWARF numbers of the registers that a walk tracks.
const RegisterCount = 32

// Registers is a thread's state in one frame.
type Registers struct {
	PC     uint64
	Values [RegisterCount]uint64
	Known  uint32 // a bit for each value
	// PCIsReturn says that PC follows a call, and is not where the thread was stopped.
	PCIsReturn bool
	// SPIsLowerBound is set after an arm64 frame record, which may lie anywhere in its frame.
	SPIsLowerBound bool
}

// Set makes a register known.
func (r *Registers) Set(register uint8, value uint64) {
	r.Values[register] = value
	r.Known |= 1 << register
}

func (r *Registers) get(register uint64) (uint64, bool) {
	if register >= RegisterCount {
		return 0, false
	}
	return r.Values[register], r.Known&(1<<register) != 0
}

// Stack is a copy of the memory that starts at Base.
type Stack struct {
	Base  uint64
	Bytes []byte
	// Top is the outermost part of a stack that was too large to copy, and starts at TopBase.
	TopBase uint64
	Top     []byte
}

func (s Stack) read(address uint64) (uint64, bool) {
	part, offset := s.Bytes, address-s.Base
	if offset >= uint64(len(part)) {
		part, offset = s.Top, address-s.TopBase
	}
	if len(part) < 8 || offset > uint64(len(part)-8) {
		return 0, false
	}
	return little.Uint64(part[offset:]), true
}

// Frame is a place in a thread's code.
type Frame struct {
	Address  uint64
	IsReturn bool
}

// Instruction returns an address inside the instruction that the frame is at.
// A return address is not one: it may already belong to the next line, or the next function.
func (f Frame) Instruction() uint64 {
	if f.IsReturn {
		return f.Address - 1
	}
	return f.Address
}
