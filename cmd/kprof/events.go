package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/kprof/kprof/internal/base/outfile"
	"github.com/kprof/kprof/internal/sampler"
	"github.com/kprof/kprof/internal/symtab/kernel"
	"github.com/kprof/kprof/internal/view/events"
)

func newEventsCommand(con *console) *cobra.Command {
	var flags kernelFlags
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "events [PATTERN]...",
		Aliases: []string{"list"},
		Short:   "List what -e can record on this kernel, with each tracepoint's module",
		Long: `List what -e can record on this kernel, with each tracepoint's module.

  sudo kprof events                  everything
  sudo kprof events ext4             those with ext4 in their name, and those of that module
  sudo kprof events 'sched:*wak*'    by wildcards, as -e takes them

Calls to a kernel function are func:NAME; kprof kallmodsyms lists the functions.`,
		RunE: func(_ *cobra.Command, patterns []string) error {
			options, err := flags.options(con)
			if err != nil {
				return err
			}
			list := events.Named()
			// What needs no privileges is still worth listing.
			tracepoints, missing := sampler.Tracepoints()
			if missing == nil {
				options.Live, options.NoLines = true, true
				symbols, err := kernel.Load(options)
				if err != nil {
					con.warnf("tracepoints will have no modules: %v", err)
				}
				list = append(list, events.OfTracepoints(tracepoints, symbols)...)
			} else {
				con.warnf("tracepoints are not listed: %v", missing)
			}
			if list, err = events.Matching(list, patterns); err != nil {
				return err
			}
			write := events.Write
			if asJSON {
				write = events.WriteJSON
			}
			return outfile.Write("-", func(w io.Writer) error { return write(w, list) })
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "write JSON")
	flags.register(cmd.Flags())
	return cmd
}
