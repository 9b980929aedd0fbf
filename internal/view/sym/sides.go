package sym

import (
	"slices"
	"strings"

	"github.com/kprof/kprof/internal/base/text"
)

// This file tells kernel frames from user frames where a tool prints both alike. A name cannot tell, since a program
// may have its own crc32_le. The place in the stack can: the kernel's frames lie between its entry code and the leaf.

// isEntry reports whether a frame is the outermost of the kernel's, for a system call, an interrupt or a new thread.
func (f *frame) isEntry() bool {
	return f.isDelimiter || f.side != userSide && text.HasAnyPrefix(f.ref.name,
		"entry_SYSCALL", "entry_SYSENTER", "entry_INT80", "asm_exc_", "asm_sysvec_", "asm_common_interrupt", "asm_int80_", "asm_fred_entry",
		"ret_from_fork", "secondary_startup_64", "common_startup_64", "el0t_", "el0_sync", "el0_irq", "__primary_switched", "__secondary_switched",
	) && !f.followsEntry()
}

// followsEntry reports whether a frame is one that entry code calls, which shows on which side of that code the kernel lies.
func (f *frame) followsEntry() bool {
	name := f.ref.name
	return f.side != userSide && (text.HasAnyPrefix(name, "do_syscall_64", "do_fast_syscall_32", "exc_", "sysvec_", "irqentry_exit", "syscall_exit_to_user_mode") ||
		strings.HasPrefix(name, "el0") && strings.HasSuffix(name, "_handler") ||
		slices.Contains([]string{"kthread", "common_interrupt", "start_secondary", "x86_64_start_kernel", "start_kernel", "secondary_start_kernel"}, name))
}

// isPrograms reports whether a frame is surely a program's. A frame with no name could be anyone's.
func (f *frame) isPrograms() bool {
	return f.side == userSide && f.text != "" && f.text != "[unknown]" && !f.isDelimiter ||
		f.ref.name == "main" || strings.HasPrefix(f.ref.name, "__libc_")
}

// order is the direction in which a stack is printed.
type order int

const (
	unknownOrder order = iota
	leafFirst
	rootFirst
)

// orderOf reads a stack's order from the frames beside its entry code, or else returns the usual one.
func orderOf(stack []*frame, usual order) order {
	for i, f := range stack {
		before, after := i > 0 && stack[i-1].followsEntry(), i+1 < len(stack) && stack[i+1].followsEntry()
		switch {
		case f.isDelimiter || !f.isEntry() || before == after:
		case before:
			return leafFirst
		default:
			return rootFirst
		}
	}
	return usual
}

// splitAtEntry gives the kernel the frames from the leaf to the outermost entry, and returns the frames beyond it.
// Those are a program's, unless the stack was cut short after an interrupt. If there is no entry, it returns them all.
func splitAtEntry(stack []*frame, usual order) (beyond []*frame, found bool) {
	switch orderOf(stack, usual) {
	case unknownOrder:
		return stack, false
	case rootFirst:
		stack = slices.Clone(stack)
		slices.Reverse(stack)
	}
	for i, f := range slices.Backward(stack) {
		// Some unwinders stop one frame short of the entry.
		if f.isEntry() || f.side != userSide && f.ref.name == "do_syscall_64" {
			leaf := i
			for leaf > 0 && !stack[leaf-1].isPrograms() {
				leaf--
			}
			giveTo(kernelSide, stack[leaf:i+1])
			return stack[i+1:], true
		}
	}
	return stack, false
}

// giveTo leaves alone the frames whose own spelling has told their side.
func giveTo(side side, frames []*frame) {
	for _, f := range frames {
		if f.side == unproven {
			f.side = side
		}
	}
}

// decideFolded takes a stack that begins at its root. In the lines of bcc's offwaketime, "--" is followed by the waker's from its leaf.
func (a *annotator) decideFolded(content string, frames []*frame) {
	usual := rootFirst
	if first, _, _ := strings.Cut(strings.TrimSpace(content), " "); strings.Trim(first, "0123456789.%") == "" {
		usual = unknownOrder // perf has a flag for it
	}
	for len(frames) > 0 {
		end := slices.IndexFunc(frames, func(f *frame) bool { return f.text == "--" })
		if end < 0 {
			end = len(frames)
		}
		if beyond, found := splitAtEntry(frames[:end], usual); found || !a.allMatch(beyond) {
			giveTo(userSide, beyond)
		}
		frames, usual = frames[min(end+1, len(frames)):], leafFirst
	}
}
