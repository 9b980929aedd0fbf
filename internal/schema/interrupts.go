package schema

import "strings"

// IsInterruptEntry reports whether a kernel function begins the handling of an interrupt, softirq or NMI.
// Its callers were only interrupted, and are not charged. A page fault is no such entry: its code asked for it.
func IsInterruptEntry(function string) bool {
	switch function {
	case "__do_softirq", "handle_softirqs",
		"asm_common_interrupt", "common_interrupt", "asm_spurious_interrupt", "fred_extint", //nolint:misspell // the kernel spells it so
		"asm_exc_nmi", "exc_nmi", "end_repeat_nmi",
		"el1_irq", "el0_irq", "el0_irq_naked", "el1_interrupt", "el0_interrupt", "gic_handle_irq",
		"el1h_64_irq", "el0t_64_irq", "el1h_64_fiq", "el0t_64_fiq":
		return true
	}
	return strings.HasPrefix(function, "asm_sysvec_") || strings.HasPrefix(function, "sysvec_")
}
