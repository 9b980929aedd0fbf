package modules

import (
	"slices"
	"strings"

	"github.com/kprof/kprof/internal/symtab/kernel/srcindex"
)

// fillGaps places the functions whose names are new, common or made by macros, by their neighbours.
// It leaves the gaps that hold a function out of link order.
func (in *Inference) fillGaps() {
	for start := 1; start < len(in.files); start++ {
		if in.files[start] != 0 || in.files[start-1] == 0 {
			continue
		}
		length := slices.IndexFunc(in.files[start:], func(f srcindex.File) bool { return f != 0 })
		if length < 0 {
			return
		}
		if !slices.Contains(in.unordered[start:start+length], true) {
			in.fillGap(start, start+length)
		}
		start += length
	}
}

func (in *Inference) fillGap(start, end int) {
	before, after := in.files[start-1], in.files[end]
	modules := in.linker.modules(before)
	together := in.isContiguous(start-1, end) && slices.Equal(modules, in.linker.modules(after)) &&
		(modules != nil || subsystemOf(in.index.Dir(before)) == subsystemOf(in.index.Dir(after)))
	if together {
		in.place(start, end, before, before != after)
		return
	}
	last, first := in.splitByNames(start, end)
	in.place(start, last, before, true)
	in.place(first, end, after, true)
}

// isContiguous reports whether no section ends between two functions.
func (in *Inference) isContiguous(first, last int) bool {
	for i := first; i < last; i++ {
		if in.functions[i+1].From-in.functions[i].End >= maxHole {
			return false
		}
	}
	return true
}

func (in *Inference) place(start, end int, file srcindex.File, beside bool) {
	for i := start; i < end; i++ {
		in.files[i], in.beside[i] = file, beside
	}
}

// splitByNames gives the functions before last to the run before a gap, and those from first on to the run after it.
func (in *Inference) splitByNames(start, end int) (last, first int) {
	last, first = start, end
	for i := start; i < end; i++ {
		before, after := in.likeness(i, start-1, -1), in.likeness(i, end, +1)
		if before > after {
			last = i + 1
		} else if after > before {
			first = min(first, i)
		}
	}
	if last > first {
		return start, end
	}
	return last, first
}

// likeness returns the longest prefix, in words, that a function's name shares with a name in the run beside a gap.
func (in *Inference) likeness(function, edge, step int) (most int) {
	const reach = 24
	name := in.functions[function].Name
	for i, n := edge, 0; n < reach && i >= 0 && i < len(in.files) && in.files[i] == in.files[edge]; i, n = i+step, n+1 {
		most = max(most, sharedWords(name, in.functions[i].Name))
	}
	return most
}

func sharedWords(a, b string) (words int) {
	a, b = strings.TrimLeft(a, "_"), strings.TrimLeft(b, "_")
	for i := 0; i < min(len(a), len(b)) && a[i] == b[i]; i++ {
		if a[i] == '_' {
			words++
		}
	}
	return words
}
