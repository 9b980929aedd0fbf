package modules

import "github.com/kprof/kprof/internal/symtab/kernel/kallsyms"

// FromKallmodsyms takes the built-in modules from the tags in the list itself.
func FromKallmodsyms(list *kallsyms.List, functions kallsyms.Table) Map {
	return mapFunctions(functions, func(i int) []string { return list.Tags[functions[i].Tag].Names })
}
