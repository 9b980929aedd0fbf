package main

import (
	"github.com/spf13/cobra"

	"github.com/kprof/kprof/internal/symtab/kernel"
	"github.com/kprof/kprof/internal/view/sym"
)

func newKallmodsymsCommand(con *console) *cobra.Command {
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
			options, err := flags.options(con)
			if err != nil {
				return err
			}
			symbols, err := kernel.Load(options)
			if err != nil {
				return err
			}
			return sym.WriteKallmodsyms(cmd.OutOrStdout(), symbols)
		},
	}
	flags.register(cmd.Flags())
	return cmd
}
