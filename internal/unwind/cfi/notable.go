package cfi

import (
	"strings"

	"github.com/kprof/kprof/internal/unwind"
)

const (
	// This many bytes at a file's entry point are taken to be the code in which a process starts.
	entryCodeSize = 96
	// V8's built-in functions are one run of about a megabyte with no table. Many run in their caller's frame.
	minV8Builtins = 256 << 10

	endbr64   = "\xf3\x0f\x1e\xfa"
	pushFrame = "\x55\x48\x89\xe5" // push %rbp; mov %rsp, %rbp
)

// unreadAssembly is a placeholder for a rule that only lookAhead can find. That search is too slow to run
// for every byte of a block, so it is put off until a frame needs it.
var unreadAssembly = &unwind.Rule{Kind: unwind.Unknown}

// guess infers a rule from the instructions of code that has no table. The code without one runs from start to end.
// The frame pointer is never followed on trust: in a function that did not set it, it would skip callers.
func (t *Table) guess(frame unwind.Frame, start, end uint64) *unwind.Rule {
	address := frame.Instruction()
	if rule := t.stubRule(address); rule != nil && !frame.IsReturn {
		return rule
	}
	if end-start >= minV8Builtins && t.hasV8() {
		if rule := t.guessLeaf(address); rule != nil && !frame.IsReturn {
			return rule
		}
		return unwind.FramePointerRule
	}
	if rule := t.inferred(address, start, end); rule != nil {
		return rule
	}
	if entry := t.file.Entry; entry != 0 && start <= entry && address-entry < entryCodeSize {
		return unwind.StartRule
	}
	if rule := t.guessLeaf(address); rule != nil && !frame.IsReturn {
		return rule
	}
	if t.arch == unwind.AMD64 {
		return unreadAssembly
	}
	return unwind.NoRule
}

// stubRule returns the rule in a PLT stub or at the start of a section, or nil.
func (t *Table) stubRule(address uint64) *unwind.Rule {
	for i := range t.file.Sections {
		section := &t.file.Sections[i]
		offset := address - section.Addr
		if offset >= section.Size || section.Addr == 0 {
			continue
		}
		const stubSize, afterPush = 16, 11
		switch lazy := section.Name == ".plt" && t.arch == unwind.AMD64; {
		case lazy && offset < stubSize:
			return unwind.NoRule
		case lazy && offset%stubSize >= afterPush:
			return unwind.SPRule(t.arch, 16, -8, 0)
		case strings.HasPrefix(section.Name, ".plt"), section.Name == ".iplt", offset == 0 && section.Name != ".text":
			return unwind.EntryRule(t.arch)
		}
	}
	return nil
}

// guessLeaf returns the rule that the instructions at a leaf's address alone show, or nil.
func (t *Table) guessLeaf(address uint64) *unwind.Rule {
	at := func(back uint64, code string) bool { return t.hasCodeAt(address-back, code) }
	const ret, syscallAndTest = "\xc3", "\x0f\x05\x48\x85\xc0"
	switch {
	case t.arch == unwind.ARM64:
		const ret, svc, cmpZero = "\xc0\x03\x5f\xd6", "\x01\x00\x00\xd4", "\x1f\x00\x00\xf1"
		if at(0, ret) || at(4, svc+cmpZero) || isPushOfRecord(t.file.Memory(address)) {
			return unwind.EntryRule(t.arch)
		}
	case at(0, endbr64+pushFrame), at(0, pushFrame), at(0, ret): // endbr64 alone may also begin a landing pad
		return unwind.EntryRule(t.arch)
	case at(2, syscallAndTest): // glibc's clone ends its table early, for the child's sake
		return unwind.EntryRule(t.arch)
	case at(1, pushFrame):
		return unwind.SPRule(t.arch, 16, -8, -16)
	}
	return nil
}

// The arm64 instruction stp x29, x30, [sp, #-N]! pushes a frame record.
func isPushOfRecord(code []byte) bool {
	return len(code) >= 4 && little.Uint32(code)&0xffc07fff == 0xa9807bfd
}

// hasSetFP reports whether an arm64 function sets the frame pointer before a frame's address. It is true of one with no table.
func (t *Table) hasSetFP(frame unwind.Frame) bool {
	const maxPrologueOffset = 16 << 10
	start, _, ok := t.Function(frame.Instruction())
	if !ok {
		return true
	}
	code := t.file.Memory(start)
	for code = code[:min(uint64(len(code)), frame.Address-start, maxPrologueOffset)]; len(code) >= 4; code = code[4:] {
		if decodeARM64(code, 0).fpFromSP {
			return true
		}
	}
	return false
}

// FollowsCall reports whether the bytes before an address can be a call.
func (t *Table) FollowsCall(address uint64) bool {
	const longest = 7
	code := t.file.Memory(address - longest)
	if len(code) < longest {
		return true
	}
	if t.arch == unwind.ARM64 {
		instruction := little.Uint32(code[longest-4:])
		return instruction&0xfc000000 == 0x94000000 || instruction&0xfefff000 == 0xd63f0000 // bl, blr
	}
	for _, size := range []int{2, 3, 4, 6, 7} {
		if code[longest-size] == 0xff && code[longest-size+1]>>3&7 == 2 {
			return true
		}
	}
	return code[longest-5] == 0xe8
}
