package main

import (
	"cmp"
	"io"

	"github.com/spf13/cobra"

	"github.com/kprof/kprof/internal/base/outfile"
	"github.com/kprof/kprof/internal/view/report"
	"github.com/kprof/kprof/internal/view/stacks"
)

// These limit the tables that would otherwise be long in a pipe: those of an overview or a function, and that of single waits.
const (
	overviewRows = 10
	longestRows  = 20
	// A script gets more, since it may pick among them, but not all: a timeline can have millions.
	longestJSONRows = 1000
)

type reportFlags struct {
	viewFlags
	table    tableFlags
	function string
	longest  bool
}

func newReportCommand(con *console) *cobra.Command {
	var f reportFlags
	cmd := &cobra.Command{
		Use:   "report [FILE|DIR]...",
		Short: "Print tables by module, subsystem, function, process, call site or label",
		Long: `Print tables by module, subsystem, function, process, call site or label.

  kprof report                                 which modules cost most, in cpu.pb.gz
  kprof report --module ext4                   where its time goes, how it is reached, and by whom
  kprof report --by callsite --module jbd2     the calls on the way, as caller+0xOFF/0xSIZE
  kprof report --function vfs_write            its callers, callees and hottest lines
  kprof report --by thread --process fio       or syscall, context, state, lock, slab: any label
  kprof report --value off-cpu --by function   what waited, for how long, and who woke it
  kprof report --value locks                   another event of the recording
  kprof report --longest --ignore epoll        the longest single waits, but for idle ones
  kprof report --from 1.8s --to 2.3s           part of a recording made with --timeline
  kprof report DIR --since 03:00 --until 03:05 --by process

SELF is what is charged to a row. TOTAL is every stack that passes through it.
Several files, or a folder of them, are added up. A stack must pass every filter;
repeating --module, --process or --where with one label keeps any of the values.`,
		RunE: func(_ *cobra.Command, paths []string) error { return f.run(con, paths) },
	}
	flags := cmd.Flags()
	f.register(flags)
	f.table.register(flags)
	flags.StringVar(&f.function, "function", "", "show the callers, callees and hottest lines or offsets of the function `NAME`")
	flags.BoolVar(&f.longest, "longest", false, "list the longest single waits, off the CPU or with --value locks for locks")
	return cmd
}

// tables is a report that is ready to be written.
type tables interface {
	Write(io.Writer, report.Options) error
	WriteJSON(io.Writer, report.Options) error
}

func (f *reportFlags) run(con *console, paths []string) error {
	grouped := f.table.flags.Changed("by")
	if f.longest && f.function != "" || grouped && (f.longest || f.function != "") {
		return usageErrorf("--by, --function and --longest each choose the rows; give one of them, and narrow it with --focus or --where")
	}
	all, err := f.load(con, paths, f.needs)
	if err != nil {
		return err
	}
	if err := f.table.by.value.Check(all); err != nil {
		return err
	}
	if err := f.check(con, all); err != nil {
		return err
	}
	set, o := f.filter.Apply(all), f.table.options()
	if !grouped {
		o.By = ""
	}
	switch isOverview := !grouped && len(f.filter.Modules) > 0; {
	case f.table.flags.Changed("limit"):
	case f.longest && f.table.json:
		o.Limit = longestJSONRows
	case f.longest:
		o.Limit = longestRows
	case !f.table.json && (isOverview || f.function != ""):
		o.Limit = overviewRows
	}
	var chosen tables
	switch {
	case f.longest:
		chosen, err = report.NewLongest(set, all, f.value.value)
	case f.function != "":
		chosen, err = report.NewFunction(set, f.function, f.value.value)
	default:
		chosen = setTables{set}
		o.Value, err = set.Choose(cmp.Or(f.value.value, o.By.Value()))
	}
	if err != nil {
		return err
	}
	write := chosen.Write
	if f.table.json {
		write = chosen.WriteJSON
	}
	return outfile.Write("-", func(w io.Writer) error { return write(w, o) })
}

func (f *reportFlags) needs(label string) bool {
	return f.table.needs(label) || f.longest && report.LongestNeeds(label) || f.function != "" && label == string(stacks.ByAddress)
}

type setTables struct{ set *stacks.Set }

func (t setTables) Write(w io.Writer, o report.Options) error { return report.Write(w, t.set, o) }

func (t setTables) WriteJSON(w io.Writer, o report.Options) error {
	return report.WriteJSON(w, t.set, o)
}
