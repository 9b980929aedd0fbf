package schema

import "strings"

// Values of LabelContext.
const (
	ContextUser    = "user"
	ContextTask    = "task" // in the kernel, for the thread's own call or fault
	ContextKthread = "kthread"
	ContextSoftirq = "softirq"
	ContextHardirq = "hardirq"
	ContextNMI     = "nmi"
	ContextGuest   = "guest"
)

// IsInterruptEntry reports whether a kernel function begins the handling of an interrupt, softirq or NMI.
// Its callers were only interrupted, and are not charged. A page fault is no such entry: its code asked for it.
func IsInterruptEntry(function string) bool { return contextBegunBy(function) != "" }

// IsEntryStub recognizes the assembly that an interrupt or exception enters. The frame after it is the very instruction that was stopped.
func IsEntryStub(name string) bool {
	return strings.HasPrefix(name, "asm_") && !strings.HasPrefix(name, "asm_call_") ||
		strings.HasPrefix(name, "el1h_64_") && !strings.HasSuffix(name, "_handler") ||
		name == "el0t_64_irq" || name == "el1_irq" || name == "el0_irq_naked"
}

func contextBegunBy(function string) string {
	switch function {
	case "__do_softirq", "handle_softirqs":
		return ContextSoftirq
	case "asm_exc_nmi", "exc_nmi", "end_repeat_nmi":
		return ContextNMI
	case "asm_common_interrupt", "common_interrupt", "asm_spurious_interrupt", "fred_extint", //nolint:misspell // the kernel spells it so
		"el1_irq", "el0_irq", "el0_irq_naked", "el1_interrupt", "el0_interrupt", "gic_handle_irq",
		"el1h_64_irq", "el0t_64_irq", "el1h_64_fiq", "el0t_64_fiq":
		return ContextHardirq
	}
	if strings.HasPrefix(function, "asm_sysvec_") || strings.HasPrefix(function, "sysvec_") {
		return ContextHardirq
	}
	return ""
}

// IsInterruptExit reports whether a kernel function runs once an interrupt has been handled, as the thread itself again.
// That is where a thread is preempted.
func IsInterruptExit(function string) bool {
	switch function {
	case "__schedule", "schedule", "preempt_schedule_irq", "arm64_preempt_schedule_irq", "do_notify_resume":
		return true
	}
	return strings.Contains(function, "exit_to_user_mode") || strings.HasPrefix(function, "irqentry_exit")
}

// Interruption is what a kernel stack says of the interrupts in it.
type Interruption struct {
	// Context is ContextSoftirq, ContextHardirq or ContextNMI for the leaf, or "" if the leaf is the thread's own code.
	Context string
	// Frames, unless it is zero, is how many frames from the leaf belong to an interrupt. The others were only interrupted.
	// It is zero for a softirq that the thread ran itself on leaving its own call, as loopback traffic does.
	Frames int
}

// InterruptionOf reads a stack, whose leaf comes first, up to the first frame that is not the kernel's.
func InterruptionOf[F Frame](frames []F) (found Interruption) {
	var outermost string
	var ofHardirq int
	for i, frame := range frames {
		code := frame.Code()
		if !code.inKernel() {
			break
		}
		switch begun := contextBegunBy(code.Function); {
		case found.Context == "" && begun == "" && IsInterruptExit(code.Function):
			return found
		case begun != "":
			if found.Context == "" {
				found.Context = begun
			}
			found.Frames, outermost = i+1, begun
			if begun != ContextSoftirq {
				ofHardirq = i + 1
			}
		case outermost == ContextSoftirq && runsOwnSoftirqs(code.Function):
			found.Frames = ofHardirq
		}
	}
	return found
}

func runsOwnSoftirqs(function string) bool {
	return function == "__local_bh_enable_ip" || function == "local_bh_enable" || function == "netif_rx_ni"
}
