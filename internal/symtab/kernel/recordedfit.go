package kernel

import (
	"fmt"

	"github.com/kprof/kprof/internal/symtab/kernel/kallsyms"
)

// slideOf returns what to add to a list's addresses to get the recorded ones, or why it cannot be of the recorded build.
func (r *Recorded) slideOf(list *kallsyms.List) (uint64, error) {
	const pageSize = 4096
	if r.Start == 0 {
		return 0, nil
	}
	anchor, ok := list.Address(r.Anchor)
	if !ok {
		return 0, fmt.Errorf("it has no %s to line the addresses up by", r.Anchor)
	}
	slide := r.Start - anchor
	textEnd, hasTextEnd := list.Address("_etext")
	dataEnd, _ := list.Address("_edata")
	switch {
	case slide%pageSize != 0:
		return 0, fmt.Errorf("its %s is at another place in its page", r.Anchor)
	case r.End != 0 && hasTextEnd && r.End != textEnd+slide && r.End != dataEnd+slide:
		return 0, fmt.Errorf("its code has %d bytes, and the recorded kernel had %d", textEnd-anchor, r.End-r.Start)
	}
	// A few frames of a stack are not return addresses, but where an interrupt came. With another build's list, about one in twenty is in padding.
	if stray := r.returnsInPadding(list, slide); stray >= 4 && stray > len(r.Returns)/50 {
		return 0, fmt.Errorf("%d of %d recorded calls would lie between its functions", stray, len(r.Returns))
	}
	return slide, nil
}

// returnsInPadding counts the return addresses inside the bytes that x86-64 kernels have had before each function since Linux 6.2.
func (r *Recorded) returnsInPadding(list *kallsyms.List, slide uint64) (count int) {
	const paddingSize = 16
	for _, address := range r.Returns {
		address -= slide
		if after := len(list.Symbols) - len(list.From(address)); after > 0 && list.Text.Contains(address) {
			before := &list.Symbols[after-1]
			if _, isPadding := kallsyms.Padded(before.Name); isPadding && address-before.Addr < paddingSize {
				count++
			}
		}
	}
	return count
}
