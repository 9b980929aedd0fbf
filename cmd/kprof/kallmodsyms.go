package main

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/symtab/kernel"
	"github.com/kprof/kprof/internal/symtab/kernel/kallsyms"
	"github.com/kprof/kprof/internal/symtab/kernel/modules"
)

func newKallmodsymsCommand() *cobra.Command {
	var flags kernelFlags
	cmd := &cobra.Command{
		Use:   "kallmodsyms",
		Short: "Print the kernel's symbols with their built-in modules",
		Long: `Print the kernel's symbols with their built-in modules, on any kernel.

Each line is ADDRESS TYPE NAME, then a TAB and [module] where it has one.
Modules that were inferred are marked by a first line that says so.`,
		Example: `  sudo kprof kallmodsyms | grep -F '[ext4]'
  kprof kallmodsyms --kallsyms saved-kallsyms --modules-dir saved-modules/`,
		Args: usageArgs(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) error {
			options, err := flags.options()
			if err != nil {
				return err
			}
			symbols, err := kernel.Load(options)
			if err != nil {
				return err
			}
			return writeKallmodsyms(cmd.OutOrStdout(), symbols)
		},
	}
	flags.register(cmd.Flags())
	return cmd
}

func writeKallmodsyms(w io.Writer, symbols *kernel.Table) error {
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
