// Package modules tells which built-in modules, and which source file, a kernel address belongs to.
package modules

import (
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/kprof/kprof/internal/symtab/kernel/kallsyms"
)

// Source is a way of knowing the built-in modules. The best come first.
type Source int

const (
	Auto Source = iota
	Kallmodsyms
	Ranges
	DWARF
	Inferred
	None
)

// sourceNames spells each Source.
var sourceNames = []string{"auto", "kallmodsyms", "ranges", "dwarf", "inferred", "none"}

func (s Source) String() string { return sourceNames[s] }

// ParseSource is the inverse of Source.String.
func ParseSource(name string) (Source, error) {
	i := slices.Index(sourceNames, name)
	if i < 0 {
		return Auto, fmt.Errorf("no module source is called %q; choose one of %s", name, strings.Join(sourceNames, ", "))
	}
	return Source(i), nil
}

// Kind says how code came into the kernel.
type Kind int

const (
	Core Kind = iota
	Builtin
	Loadable
	BPF
)

func (k Kind) String() string { return [...]string{"core", "builtin", "loadable", "bpf"}[k] }

// Span is a run of addresses that belongs to built-in modules.
type Span struct {
	kallsyms.Range
	Modules []string // sorted
}

// Map is spans in address order. What lies in none is the core's.
type Map []Span

// At returns the built-in modules that hold an address.
func (m Map) At(addr uint64) []string {
	i := sort.Search(len(m), func(i int) bool { return m[i].End > addr })
	if i == len(m) || addr < m[i].Start {
		return nil
	}
	return m[i].Modules
}

// maxHole is more than an overridden weak function leaves, and less than lies between sections.
const maxHole = 4096

// mapFunctions makes a Map from each function's modules. A hole between two functions of a module is that module's.
func mapFunctions(functions kallsyms.Table, modulesOf func(i int) []string) Map {
	var m Map
	var previous []string
	for i, f := range functions {
		modules := modulesOf(i)
		switch {
		case len(modules) == 0:
		case slices.Equal(modules, previous) && f.From-m[len(m)-1].End < maxHole:
			m[len(m)-1].End = f.End
		default:
			m = append(m, Span{kallsyms.Range{Start: f.From, End: f.End}, modules})
		}
		previous = modules
	}
	return m
}
