package main

import (
	"cmp"
	"io"

	"github.com/spf13/cobra"

	"github.com/kprof/kprof/internal/base/outfile"
	"github.com/kprof/kprof/internal/view/report"
)

// overviewRows limits each table of a module's overview, so that it stays short in a pipe too.
const overviewRows = 10

func newReportCommand(con *console) *cobra.Command {
	var view viewFlags
	var table tableFlags
	cmd := &cobra.Command{
		Use:   "report [FILE|DIR]...",
		Short: "Print tables by module, subsystem, function, process, call site or label",
		Long: `Print tables by module, subsystem, function, process, call site or label.

  kprof report                                 which modules cost most, in cpu.pb.gz
  kprof report --module ext4                   where its time goes, how it is reached, and by whom
  kprof report --by callsite --module jbd2     the calls on the way, as caller+0xOFF/0xSIZE
  kprof report --value off-cpu --by function   what waited, for how long, and who woke it
  kprof report --by syscall                    or context, softirq, workqueue, cause, state, waker
  kprof report DIR --since 03:00 --until 03:05 --by process

SELF is what is charged to a row. TOTAL is every stack that passes through it.
Several files, or a folder of them, are added up.`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			all, err := view.load(con, paths, table.needs)
			if err != nil {
				return err
			}
			if err := cmp.Or(view.check(con, all), table.by.value.Check(all)); err != nil {
				return err
			}
			set, o := view.filter.Apply(all), table.options()
			if set.Module != "" && !cmd.Flags().Changed("by") {
				o.By = ""
			}
			if o.By == "" && !table.json && !cmd.Flags().Changed("limit") {
				o.Limit = overviewRows
			}
			if o.Value, err = set.Choose(cmp.Or(view.value.value, table.by.value.Value())); err != nil {
				return err
			}
			write := report.Write
			if table.json {
				write = report.WriteJSON
			}
			return outfile.Write("-", func(w io.Writer) error { return write(w, set, o) })
		},
	}
	view.register(cmd.Flags())
	table.register(cmd.Flags())
	return cmd
}
