package ksym

import (
	"fmt"
	"io"
	"strings"

	"github.com/kprof/kprof/internal/symtab"
	"github.com/kprof/kprof/internal/text"
)

// Answer prints each match of a name, an address or a func+0xOFF/0xSIZE.
func Answer(w io.Writer, kernel *symtab.Kernel, query string) error {
	matches, err := find(kernel, query)
	if err != nil {
		return fmt.Errorf("%s: %w", query, err)
	}
	var out strings.Builder
	for _, m := range matches {
		fmt.Fprintf(&out, "%s: %s %#x-%#x\n", text.Printable(place(kernel, m)), text.Printable(owner(kernel, m.KernelSymbol)), m.Start, m.End)
		for i, line := range lines(kernel, m) {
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

func lines(kernel *symtab.Kernel, m match) []symtab.Line {
	if m.addr == 0 || m.addr < m.Start {
		return nil
	}
	return kernel.Lines(m.KernelSymbol, m.addr)
}
