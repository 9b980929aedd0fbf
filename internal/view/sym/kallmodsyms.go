package sym

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/symtab/kernel"
	"github.com/kprof/kprof/internal/symtab/kernel/kallsyms"
	"github.com/kprof/kprof/internal/symtab/kernel/modules"
)

// WriteKallmodsyms lists every symbol as ADDRESS TYPE NAME, followed by a tab and its modules if it has any.
func WriteKallmodsyms(w io.Writer, symbols *kernel.Table) error {
	out := bufio.NewWriterSize(w, 64<<10)
	if symbols.Source() == modules.Inferred {
		fmt.Fprintln(out, kallsyms.InferredMark)
	}
	for symbol, modules := range symbols.Symbols() {
		fmt.Fprintf(out, "%016x %c %s", symbol.Addr, symbol.Type, text.Printable(symbol.Name))
		if len(modules) > 0 {
			fmt.Fprintf(out, "\t[%s]", text.Printable(strings.Join(modules, "] [")))
		}
		fmt.Fprintln(out)
	}
	return out.Flush()
}
