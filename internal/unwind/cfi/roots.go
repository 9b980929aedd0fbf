package cfi

import (
	"bytes"
	"slices"

	"github.com/kprof/kprof/internal/unwind"
)

// syntheticRoot ends a stack at a return address that a library wrote onto a new stack. No call comes before such an address.
var syntheticRoot = &unwind.Rule{Kind: unwind.Start, Signal: true}

// roots is the code that the first function of a fiber or a thread returns to, where no table says so.
var roots = []struct {
	arch *unwind.Arch
	code string
	rule *unwind.Rule
}{
	// glibc's makecontext: mov %rbx, %rsp; mov (%rsp), %rdi; test %rdi, %rdi
	{unwind.AMD64, "\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff", syntheticRoot},
	// musl's clone: mov %eax, %edi; xor %eax, %eax; mov $60, %al; syscall
	{unwind.AMD64, "\x89\xc7\x31\xc0\xb0\x3c\x0f\x05", unwind.StartRule},
	// musl's clone: mov x8, #93; svc #0
	{unwind.ARM64, "\xa8\x0b\x80\xd2\x01\x00\x00\xd4", unwind.StartRule},
}

// isAfterClone looks for: syscall; test %rax, %rax; jl error; je child; ret; child: xor %ebp, %ebp
func (t *Table) isAfterClone(address uint64) bool {
	return t.arch == unwind.AMD64 && t.hasCodeAt(address-2, "\x0f\x05\x48\x85\xc0\x7c") && t.hasCodeAt(address+5, "\x74\x01\xc3\x31\xed")
}

// rootAt returns the rule for a return address at which a fiber or a thread ends, or nil.
func (t *Table) rootAt(address uint64) *unwind.Rule {
	code := bytes.TrimPrefix(t.file.Memory(address), []byte(endbr64))
	for _, root := range roots {
		if root.arch == t.arch && bytes.HasPrefix(code, []byte(root.code)) {
			return root.rule
		}
	}
	// Other trampolines, such as that of makecontext on arm64, have a table that says at once that they have no caller.
	if address%4 != 0 || t.FollowsCall(address) {
		return nil
	}
	if f, found, _ := t.ehFrame().find(address); found && f.start == address && address != t.file.Entry {
		if rule, _, _ := t.ruleAt(unwind.Frame{Address: address}); rule == unwind.StartRule {
			return syntheticRoot
		}
	}
	return nil
}

// syntheticReturnsIn returns the addresses of a range that may be return addresses which no call pushed.
// They are the few at which rootAt or isSignalReturn can find something.
func (t *Table) syntheticReturnsIn(start, size uint64) (addresses []uint64) {
	const longestCode = 16
	// A segment may begin within the range.
	from := start
	for from < start+size && t.file.Memory(from) == nil {
		from++
	}
	memory := t.file.Memory(from)
	memory = memory[:min(uint64(len(memory)), size+longestCode)]
	search := func(code string) {
		for at := 0; ; at++ {
			found := bytes.Index(memory[at:], []byte(code))
			if found < 0 {
				return
			}
			at += found
			addresses = append(addresses, from+uint64(at), from+uint64(at-len(endbr64)))
		}
	}
	for _, root := range roots {
		if root.arch == t.arch {
			search(root.code)
		}
	}
	signalReturn, _ := t.signalReturnCode()
	search(signalReturn)
	addresses = append(addresses, t.ehFrame().startsIn(start, start+size)...)
	return slices.DeleteFunc(addresses, func(address uint64) bool { return address-start >= size })
}
