package sym

import (
	"errors"
	"fmt"
	"strings"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/symtab/kernel"
	"github.com/kprof/kprof/internal/symtab/kernel/kallsyms"
)

// unknownError finds near matches only if it is printed, since a trace may have thousands of unknown names.
type unknownError struct {
	table *kernel.Table
	name  string
}

func unknownName(table *kernel.Table, name string) error { return unknownError{table, name} }

func (e unknownError) Error() string {
	if near := nearNames(e.table, e.name); len(near) > 0 {
		return fmt.Sprintf("no such symbol; near matches: %s", strings.Join(near, ", "))
	}
	return "no such symbol; it may have been inlined, or be in a module that is not loaded"
}

func isUnknown(err error) bool { return errors.As(err, new(unknownError)) }

func nearNames(table *kernel.Table, name string) []string {
	return text.Near(name, func(yield func(string) bool) {
		for symbol := range table.Symbols() {
			if _, padding := kallsyms.Padded(symbol.Name); !padding && !yield(symbol.Name) {
				return
			}
		}
	})
}
