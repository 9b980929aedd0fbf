// Package sym answers questions about kernel symbols, and annotates the kernel's traces.
package sym

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kprof/kprof/internal/symtab/kernel"
	"github.com/kprof/kprof/internal/symtab/kernel/kallsyms"
	"github.com/kprof/kprof/internal/symtab/kernel/modules"
)

// reference is a place as the kernel prints it: func+0xOFF[/0xSIZE] [module].
type reference struct {
	name, module string
	offset, size uint64 // size is 0 if not given
	isReturn     bool   // it is a return address, so the call is the byte before
}

// match is a symbol, and perhaps a place in it.
type match struct {
	kernel.Symbol
	offset int64  // as it is printed; negative in the padding before a function
	addr   uint64 // to look up lines at; 0 for the symbol as a whole
}

// find answers a name, an address or a reference.
func find(table *kernel.Table, query string) ([]match, error) {
	query = strings.Trim(query, " \t\r\n?,;:")
	if strings.Contains(query, "+") {
		ref, err := parseReference(query)
		if err != nil {
			return nil, err
		}
		return findReference(table, ref)
	}
	name := strings.TrimSuffix(query, "()")
	symbols := table.Named(name)
	if addr, ok := parseAddress(query); ok && len(symbols) == 0 {
		return findAddress(table, addr, false)
	}
	if len(symbols) == 0 {
		symbols = findClones(table, name)
	}
	if len(symbols) == 0 {
		return nil, unknownName(table, name)
	}
	matches := make([]match, len(symbols))
	for i, symbol := range symbols {
		matches[i].Symbol = symbol
	}
	return matches, nil
}

// findClones finds a function that is left only under names such as foo.isra.0.
func findClones(table *kernel.Table, name string) (clones []kernel.Symbol) {
	seen := map[string]bool{}
	for symbol := range table.Symbols() {
		if suffix, ok := strings.CutPrefix(symbol.Name, name); ok && name != "" && strings.HasPrefix(suffix, ".") && !seen[symbol.Name] {
			seen[symbol.Name] = true
			clones = append(clones, table.Named(symbol.Name)...)
		}
	}
	slices.SortFunc(clones, func(a, b kernel.Symbol) int { return cmp.Compare(a.Start, b.Start) })
	return clones
}

func parseAddress(query string) (uint64, bool) {
	digits, prefixed := strings.CutPrefix(strings.ToLower(strings.Trim(query, "[<>]")), "0x")
	addr, err := strconv.ParseUint(digits, 16, 64)
	return addr, err == nil && (prefixed || len(digits) >= 8)
}

func parseReference(query string) (ref reference, err error) {
	query, tag, _ := strings.Cut(query, "[")
	if names := strings.Fields(strings.ReplaceAll(tag, "]", " ")); len(names) > 0 {
		ref.module = kallsyms.ModuleName(names[0])
	}
	name, numbers, _ := strings.Cut(strings.TrimSpace(query), "+")
	offset, size, sized := strings.Cut(numbers, "/")
	ref.name = name
	if ref.offset, err = strconv.ParseUint(offset, 0, 32); err == nil && sized {
		ref.size, err = strconv.ParseUint(size, 0, 32)
	}
	if err != nil || name == "" {
		return ref, errors.New("want a name, an address, or a place such as vfs_read+0x6c/0xb0")
	}
	return ref, nil
}

func findAddress(table *kernel.Table, addr uint64, isReturn bool) ([]match, error) {
	at := addr
	if isReturn {
		at--
	}
	symbol, ok := table.Lookup(at)
	if start, end, _ := table.Text(); !ok && start <= at && at < end {
		return nil, errors.New("no name: it lies in a hole between functions")
	} else if !ok {
		return nil, fmt.Errorf("no name: it is in no function; this kernel's own are at %#x-%#x, and move at each boot", start, end)
	}
	return []match{{symbol, int64(addr - symbol.Start), at}}, nil
}

func findReference(table *kernel.Table, ref reference) ([]match, error) {
	symbols := table.Named(ref.name)
	if len(symbols) == 0 {
		return nil, unknownName(table, ref.name)
	}
	var matches []match
	var reason error
	for _, symbol := range symbols {
		size, exact := table.PrintedSize(symbol)
		at := symbol.Start + ref.offset
		// Only a return address can lie at the very end of a function.
		if ref.offset > 0 && (ref.isReturn || ref.offset == size) {
			at--
		}
		switch {
		case ref.module != "" && !slices.Contains(symbol.Modules, ref.module):
			reason = cmp.Or(reason, fmt.Errorf("%s is not in the module %s", ref.name, ref.module))
		case ref.size != 0 && exact && ref.size != size && ref.size != symbol.End-symbol.Start:
			reason = fmt.Errorf("%s is %#x long in this kernel, so the place is from another build; give that build's symbols with --kallsyms", ref.name, size)
		case ref.offset > size:
			reason = fmt.Errorf("%s is only %#x long", ref.name, size)
		case at >= symbol.End:
			reason = fmt.Errorf("no name: it lies in a hole after %s, whose code ends at +%#x", ref.name, symbol.End-symbol.Start)
		default:
			matches = append(matches, match{symbol, int64(ref.offset), at})
		}
	}
	if len(matches) == 0 {
		return nil, reason
	}
	return matches, nil
}

// owner names the module that a symbol belongs to: "ext4 (built-in, inferred)".
func owner(table *kernel.Table, symbol kernel.Symbol) string {
	names := strings.Join(symbol.Modules, ", ")
	switch {
	case symbol.Kind == modules.Core:
		return "vmlinux"
	case symbol.Kind == modules.BPF:
		return names
	case symbol.Kind == modules.Loadable:
		return names + " (loadable)"
	case table.Source() == modules.Inferred:
		return names + " (built-in, inferred)"
	}
	return names + " (built-in)"
}

// place spells a match as the kernel would: "vfs_read+0x6c/0xb0".
func place(table *kernel.Table, m match) string {
	if m.addr == 0 {
		return m.Name
	}
	size, _ := table.PrintedSize(m.Symbol)
	return fmt.Sprintf("%s%+#x/%#x", m.Name, m.offset, size)
}
