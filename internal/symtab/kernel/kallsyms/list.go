// Package kallsyms reads a kernel's list of symbols, in any dialect of /proc/kallsyms,
// /proc/kallmodsyms or System.map, and finds the function at an address.
package kallsyms

import (
	"cmp"
	"slices"
	"sort"
	"strings"
)

// Symbol is one line of a list.
type Symbol struct {
	Name string
	Addr uint64
	Size uint32 // 0 if unknown
	Tag  uint16 // index into List.Tags
	Type byte
}

// IsText reports whether the symbol is in code.
func (s *Symbol) IsText() bool { return s.Type|0x20 == 't' || s.isWeak() }

func (s *Symbol) isWeak() bool { return s.Type|0x20 == 'w' }

// Owner says what the bracketed names after a symbol stand for.
type Owner uint8

const (
	Core      Owner = iota // there are none
	BuiltIn                // modules linked into the kernel image
	Loadable               // a module loaded at run time
	BPF                    // a BPF program or trampoline
	Generated              // a trampoline of ftrace or kprobes
)

// Tag is the bracketed names after a symbol.
type Tag struct {
	Names []string // sorted
	Owner Owner
}

// Range is a run of addresses with an exclusive end.
type Range struct{ Start, End uint64 }

// Contains reports whether addr lies in the range.
func (r Range) Contains(addr uint64) bool { return r.Start <= addr && addr < r.End }

// List is a kernel's symbols.
type List struct {
	Symbols []Symbol // by address, and aliases in the kernel's own order
	Tags    []Tag    // Tags[0] has no names

	Text, InitText Range
	Anchor         string // the symbol at Text.Start, or "" in an excerpt that lacks it
	Inferred       bool   // the list is marked with InferredMark
}

// InferredMark is the line that says that a list's built-in modules are not exact.
const InferredMark = "# module source: inferred"

// NewList makes a list of untagged symbols, which it sorts in place.
func NewList(symbols []Symbol) *List {
	l := &List{Symbols: symbols, Tags: []Tag{{}}}
	l.arrange()
	return l
}

func (l *List) arrange() {
	l.sort()
	l.findText()
	l.findOwners()
}

// Owner returns what kind of code or data the symbol belongs to.
func (l *List) Owner(s *Symbol) Owner { return l.Tags[s.Tag].Owner }

// HasBuiltIns reports whether the list names built-in modules, as kallmodsyms does.
func (l *List) HasBuiltIns() bool {
	return slices.ContainsFunc(l.Tags, func(t Tag) bool { return t.Owner == BuiltIn })
}

// Address returns the address of the first symbol of that name in the kernel image.
func (l *List) Address(name string) (uint64, bool) {
	for i := range l.Symbols {
		if s := &l.Symbols[i]; s.Name == name && l.Owner(s) <= BuiltIn {
			return s.Addr, true
		}
	}
	return 0, false
}

// At returns the symbols at exactly that address.
func (l *List) At(addr uint64) []Symbol {
	rest := l.From(addr)
	if len(rest) == 0 || rest[0].Addr != addr {
		return nil
	}
	return firstAliases(rest)
}

// From returns the symbols at and above an address.
func (l *List) From(addr uint64) []Symbol {
	return l.Symbols[sort.Search(len(l.Symbols), func(i int) bool { return l.Symbols[i].Addr >= addr }):]
}

// firstAliases returns the leading symbols that share an address.
func firstAliases(symbols []Symbol) []Symbol {
	n := min(1, len(symbols))
	for n < len(symbols) && symbols[n].Addr == symbols[0].Addr {
		n++
	}
	return symbols[:n]
}

// sort orders the symbols. The core comes sorted already, so only what follows it is sorted and merged in.
func (l *List) sort() {
	all := l.Symbols
	sorted := min(1, len(all))
	for sorted < len(all) && all[sorted-1].Addr <= all[sorted].Addr {
		sorted++
	}
	tail := slices.Clone(all[sorted:])
	slices.SortFunc(tail, func(a, b Symbol) int { return cmp.Compare(a.Addr, b.Addr) })
	for len(tail) > 0 {
		to := sorted + len(tail) - 1
		if last := len(tail) - 1; sorted == 0 || all[sorted-1].Addr <= tail[last].Addr {
			all[to], tail = tail[last], tail[:last]
		} else {
			sorted--
			all[to] = all[sorted]
		}
	}
	for len(all) > 0 {
		aliases := firstAliases(all)
		if len(aliases) > 1 {
			slices.SortFunc(aliases, compareAliases)
		}
		all = all[len(aliases):]
	}
}

// findText finds the bounds of the image's code. An excerpt without the markers is bounded by its untagged functions.
func (l *List) findText() {
	var seen, marked Range
	for i := range l.Symbols {
		s := &l.Symbols[i]
		if s.Tag != 0 {
			continue
		}
		switch s.Name {
		case "_text", "_stext":
			if l.Anchor == "" || s.Addr == marked.Start {
				marked.Start, l.Anchor = s.Addr, s.Name
			}
		case "_etext":
			marked.End = s.Addr
		case "_sinittext":
			l.InitText.Start = s.Addr
		case "_einittext":
			l.InitText.End = s.Addr
		}
		if s.IsText() && !isBPFName(s.Name) {
			seen = Range{cmp.Or(seen.Start, s.Addr), s.Addr + max(1, uint64(s.Size))}
		}
	}
	l.Text = Range{cmp.Or(marked.Start, seen.Start), cmp.Or(marked.End, seen.End)}
	if l.InitText.Start == 0 {
		l.InitText = Range{}
	}
}

// findOwners tells built-in from loadable modules, whose lines look alike, by where their symbols lie.
func (l *List) findOwners() {
	bpf := uint16(len(l.Tags))
	l.Tags = append(l.Tags, Tag{Names: []string{"bpf"}, Owner: BPF})
	for i := range l.Symbols {
		s := &l.Symbols[i]
		inImage := l.Text.Contains(s.Addr) || l.InitText.Contains(s.Addr)
		switch tag := &l.Tags[s.Tag]; {
		case tag.Owner == Loadable && inImage:
			tag.Owner = BuiltIn
		case tag.Owner == Core && !inImage && isBPFName(s.Name):
			s.Tag = bpf // UEK 5 leaves the tag out
		}
		if l.Owner(s) >= BPF {
			s.Size = 0 // kallmodsyms repeats the size of an earlier line
		}
	}
}

// isBPFName recognizes bpf_prog_ followed by a program's 16-digit tag.
func isBPFName(name string) bool {
	tag, ok := strings.CutPrefix(name, "bpf_prog_")
	return ok && len(tag) >= 16 && strings.Trim(tag[:16], "0123456789abcdef") == ""
}

// Clone returns a copy that shares no memory with the list.
func (s Symbol) Clone() *Symbol {
	s.Name = strings.Clone(s.Name)
	return &s
}
