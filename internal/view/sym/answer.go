package sym

import (
	"fmt"
	"io"
	"strings"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/symtab"
	"github.com/kprof/kprof/internal/symtab/kernel"
)

// Answer prints each match of a name, an address or a func+0xOFF/0xSIZE.
func Answer(w io.Writer, table *kernel.Table, query string) error {
	matches, err := find(table, query)
	if err != nil {
		return fmt.Errorf("%s: %w", query, err)
	}
	var out strings.Builder
	for _, m := range matches {
		fmt.Fprintf(&out, "%s: %s %#x-%#x\n", text.Printable(place(table, m)), text.Printable(owner(table, m.Symbol)), m.Start, m.End)
		for i, line := range lines(table, m) {
			if i > 0 {
				out.WriteString(inlinedBy)
			}
			fmt.Fprintln(&out, text.Printable(fmt.Sprintf("%s at %s:%d", line.Function, line.File, line.Line)))
		}
	}
	_, err = io.WriteString(w, out.String())
	return err
}

const inlinedBy = "(inlined by) "

func lines(table *kernel.Table, m match) []symtab.Line {
	if m.addr == 0 || m.addr < m.Start {
		return nil
	}
	return table.Lines(m.Symbol, m.addr)
}
