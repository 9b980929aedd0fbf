package kallsyms

import (
	"cmp"
	"strings"
)

// Padded returns the function that a padding symbol such as __pfx_foo lies before.
func Padded(name string) (function string, ok bool) {
	if len(name) <= 6 || name[:6] != "__pfx_" && name[:6] != "__cfi_" {
		return "", false
	}
	// Before kCFI these were functions in their own right.
	if name == "__cfi_check" || name == "__cfi_check_fail" || strings.HasPrefix(name, "__cfi_slowpath") {
		return "", false
	}
	return name[6:], true
}

// isLabel recognizes the assembler's own labels, which do not end the function that they lie in.
func isLabel(name string) bool {
	return name != "" && name[0] == '$' || strings.HasPrefix(name, ".L")
}

// isHole recognizes the symbols that mark the leftover code of an overridden weak function, which belongs to no function.
func isHole(name string) bool {
	return name == "" || strings.HasPrefix(name, "__hole_symbol_")
}

// isMarker recognizes the linker's names for the edges of a text section.
func isMarker(name string) bool {
	switch name {
	case "_text", "_stext", "_etext", "_sinittext", "_einittext", "__pi__text", "__init_begin", "__init_end",
		"__exittext_begin", "__exittext_end", "__indirect_thunk_start", "__indirect_thunk_end":
		return true
	}
	return strings.HasPrefix(name, "__") && (strings.HasSuffix(name, "_text_start") || strings.HasSuffix(name, "_text_end"))
}

// IsFunction reports whether the symbol may name a function.
func (s *Symbol) IsFunction() bool {
	if !s.IsText() {
		return false
	}
	_, padding := Padded(s.Name)
	return !padding && !isLabel(s.Name) && !isHole(s.Name) && !isMarker(s.Name)
}

// compareAliases is the kernel's order of symbols at one address, so the order of a file's lines never matters.
func compareAliases(a, b Symbol) int {
	return cmp.Or(
		falseFirst(a.isWeak(), b.isWeak()),
		falseFirst(resemblesMarker(a.Name), resemblesMarker(b.Name)),
		cmp.Compare(underscores(a.Name), underscores(b.Name)),
		strings.Compare(a.Name, b.Name),
		cmp.Compare(a.Type, b.Type),
	)
}

func resemblesMarker(name string) bool {
	rest, ok := strings.CutPrefix(name, "__")
	return ok && (strings.HasPrefix(rest, "start_") || strings.HasPrefix(rest, "stop_") || strings.HasPrefix(rest, "end_") ||
		strings.HasSuffix(rest, "_start") || strings.HasSuffix(rest, "_end"))
}

func underscores(name string) int { return len(name) - len(strings.TrimLeft(name, "_")) }

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

// bestAlias returns the symbol that names the function at an address, or nil if none starts there.
func bestAlias(aliases []Symbol) *Symbol {
	var best *Symbol
	for i := range aliases {
		if s := &aliases[i]; s.IsFunction() && (best == nil || isSecondName(best.Name) && !isSecondName(s.Name)) {
			best = s
		}
	}
	return best
}

// isSecondName recognizes the 32-bit name of a system call without arguments, and the name that early boot code calls a function by.
func isSecondName(name string) bool {
	return strings.HasPrefix(name, "__ia32_") || strings.HasPrefix(name, "__pi_")
}
