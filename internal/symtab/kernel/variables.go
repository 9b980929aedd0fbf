package kernel

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/symtab/kernel/kallsyms"
)

// Variable names the global variable that holds an address, as NAME or NAME+0xOFFSET. It returns "" if there is none, as always
// on a kernel built without CONFIG_KALLSYMS_ALL. Of loadable modules it knows those that have been there since Load.
func (k *Table) Variable(addr uint64) string {
	before := k.list.Symbols[:len(k.list.Symbols)-len(k.list.From(addr+1))]
	if len(before) == 0 {
		return ""
	}
	aliases := k.list.At(before[len(before)-1].Addr)
	i := slices.IndexFunc(aliases, isVariable)
	if i < 0 {
		return ""
	}
	s := &aliases[i]
	if k.list.Owner(s) == kallsyms.Loadable && k.loaded.gone[k.list.Tags[s.Tag].Names[0]] {
		return ""
	}
	// The compiler numbers a function's static variables.
	name, _, _ := strings.Cut(s.Name, ".")
	if addr == s.Addr {
		return name
	}
	if size, known := k.list.Distance(s); known && addr-s.Addr < size {
		return fmt.Sprintf("%s+%#x", name, addr-s.Addr)
	}
	return ""
}

// isVariable leaves out the symbols that mark the bounds of sections, which every kernel lists.
func isVariable(s kallsyms.Symbol) bool {
	markers := []string{"__start", "__stop", "__end", "__bss_", "__init_", "__per_cpu_start", "__per_cpu_end", "__per_cpu_load", "__brk_", "_sdata", "_edata"}
	return strings.ContainsRune("dDbB", rune(s.Type)) && s.Name != "_end" && s.Name != "_data" &&
		!text.HasAnyPrefix(s.Name, markers...)
}
