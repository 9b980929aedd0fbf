package kernel

import (
	"iter"

	"github.com/kprof/kprof/internal/symtab/kernel/kallsyms"
	"github.com/kprof/kprof/internal/symtab/kernel/modules"
)

// Symbols yields every symbol of the list, data and padding too, in address order and with its modules.
func (k *Table) Symbols() iter.Seq2[*kallsyms.Symbol, []string] {
	return func(yield func(*kallsyms.Symbol, []string) bool) {
		for i := range k.list.Symbols {
			if s := &k.list.Symbols[i]; !yield(s, k.modulesOf(s)) {
				return
			}
		}
	}
}

func (k *Table) modulesOf(s *kallsyms.Symbol) []string {
	tagsAreSource := k.source == modules.Kallmodsyms || k.source == modules.Inferred && k.list.Inferred && k.list.HasBuiltIns()
	if tagsAreSource || k.list.Owner(s) > kallsyms.BuiltIn {
		return k.list.Tags[s.Tag].Names
	}
	return k.builtins.At(s.Addr)
}

// Named returns every symbol of exactly that name, aliases and data too, in address order.
func (k *Table) Named(name string) []Symbol {
	if k.byName == nil {
		k.byName = make(map[string][]*kallsyms.Symbol, len(k.list.Symbols))
		for i := range k.list.Symbols {
			s := &k.list.Symbols[i]
			k.byName[s.Name] = append(k.byName[s.Name], s)
		}
	}
	var found []Symbol
	for _, s := range k.byName[name] {
		symbol, ok := k.Lookup(s.Addr)
		if !ok || !s.IsFunction() {
			symbol = Symbol{Start: s.Addr, End: k.list.End(s)}
			switch owner := k.list.Owner(s); {
			case owner == kallsyms.Loadable:
				symbol.Modules, symbol.Kind = k.modulesOf(s), modules.Loadable
			case owner <= kallsyms.BuiltIn && k.modulesOf(s) != nil:
				symbol.Modules, symbol.Kind = k.modulesOf(s), modules.Builtin
			}
		}
		symbol.Name = name
		if len(found) == 0 || found[len(found)-1].Start != symbol.Start {
			found = append(found, symbol)
		}
	}
	return found
}

// NameAt returns a symbol, of code or data, that is at exactly that address, or "".
func (k *Table) NameAt(addr uint64) string {
	if aliases := k.list.At(addr); len(aliases) > 0 {
		return aliases[0].Name
	}
	return ""
}

// PrintedSize returns the SIZE that the kernel prints in func+0xOFF/0xSIZE, which is the distance to the next
// symbol. For the last function of a module or a BPF program only the kernel knows it, and exact is false.
func (k *Table) PrintedSize(symbol Symbol) (size uint64, exact bool) {
	if aliases := k.list.At(symbol.Start); len(aliases) > 0 {
		if size, ok := k.list.Distance(&aliases[0]); ok {
			return size, true
		}
	}
	return symbol.End - symbol.Start, false
}
