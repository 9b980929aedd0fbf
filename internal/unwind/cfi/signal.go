package cfi

import (
	"bytes"

	"github.com/kprof/kprof/internal/unwind"
)

// isSignalReturn recognizes the call of rt_sigreturn, which musl, Go and arm64's vDSO give no table for.
func (t *Table) isSignalReturn(frame unwind.Frame) bool {
	code, firstSize := t.signalReturnCode()
	return t.hasCodeAt(frame.Address, code) || !frame.IsReturn && t.hasCodeAt(frame.Address-firstSize, code)
}

// signalReturnCode returns the call of rt_sigreturn, and the size of its first instruction.
func (t *Table) signalReturnCode() (code string, firstSize uint64) {
	if t.arch == unwind.ARM64 {
		return "\x68\x11\x80\xd2\x01\x00\x00\xd4", 4 // mov x8, #139; svc #0
	}
	return "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05", 7 // mov $15, %rax; syscall
}

func (t *Table) hasCodeAt(address uint64, code string) bool {
	return bytes.HasPrefix(t.file.Memory(address), []byte(code))
}

// signalRule restores the registers from the struct sigcontext that the kernel put on the stack.
func signalRule(arch *unwind.Arch) *unwind.Rule {
	rule := &unwind.Rule{Kind: unwind.Computed, Signal: true, CFARegister: arch.SP, ReturnColumn: arch.Return}
	save := func(register uint8, offset int) {
		rule.Saved = append(rule.Saved, unwind.SavedRegister{Register: register, As: unwind.AtOffset, Number: int64(offset)})
	}
	if arch == unwind.AMD64 {
		const context = 40
		rule.ContextAt = context
		for i, register := range []uint8{8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16} {
			save(register, context+8*i)
		}
		return rule
	}
	// The pc has no DWARF number on arm64, so it is restored into x0, which no table refers to.
	const firstRegister = 128 + 176 + 8
	rule.ContextAt = firstRegister - 8
	for register := uint8(1); register < unwind.RegisterCount; register++ {
		save(register, firstRegister+8*int(register))
	}
	rule.ReturnColumn = 0
	save(0, firstRegister+8*unwind.RegisterCount)
	return rule
}
