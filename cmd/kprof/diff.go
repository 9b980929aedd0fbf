package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kprof/kprof/internal/base/outfile"
	"github.com/kprof/kprof/internal/formats/input"
	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/view/flame"
	"github.com/kprof/kprof/internal/view/report"
	"github.com/kprof/kprof/internal/view/stacks"
)

type diffFlags struct {
	viewFlags
	table                      tableFlags
	oldSince, oldUntil, output string
	oldRange                   stacks.Filter
	isOneFile                  bool
}

func newDiffCommand(con *console) *cobra.Command {
	var f diffFlags
	cmd := &cobra.Command{
		Use:   "diff OLD NEW",
		Short: "Show what got dearer or cheaper",
		Long: `Show what got dearer or cheaper.

  kprof diff old.pb.gz new.pb.gz                  by module
  kprof diff old.pb.gz new.pb.gz --by function
  kprof diff old.pb.gz new.pb.gz -o diff.html     and a differential flame graph
  kprof diff DIR DIR --old-since 02:00 --old-until 02:10 --since 03:00 --until 03:10
  kprof diff x.pb.gz x.pb.gz --old-to 5s --from 5s   two parts of one timeline

Amounts are per second of wall time, so the recordings may differ in length and
frequency. Files that do not say how long they are, such as folded stacks, are
compared as totals. Code is matched by name. OLD and NEW are each a file or a
folder. One file stands for both if it is a difference: folded stacks with two
counts, or what go tool pprof -diff_base writes.`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 && (len(args) != 1 || !input.IsDifference(args[0])) {
				return usageErrorf("diff takes two profiles, OLD and NEW, but got %d", len(args))
			}
			return nil
		},
		RunE: func(_ *cobra.Command, args []string) error {
			f.isOneFile = len(args) == 1
			return f.run(con, args[0], args[len(args)-1])
		},
	}
	flags := cmd.Flags()
	f.register(flags)
	f.table.register(flags)
	flags.StringVar(&f.oldSince, "old-since", "", "give OLD a range of its own, from this `TIME`")
	flags.StringVar(&f.oldUntil, "old-until", "", "give OLD a range of its own, up to this `TIME`")
	registerOffsets(flags, "old-", "OLD", &f.oldRange)
	flags.StringVarP(&f.output, "output", "o", "", "also draw a differential flame graph in `FILE.html`; with -, draw it on standard output instead")
	return cmd
}

func (f *diffFlags) run(con *console, oldPath, newPath string) error {
	switch {
	case f.output == "-" && f.table.json:
		return usageErrorf("-o - and --json both write to standard output; give -o a file's name")
	case f.output != "" && f.output != "-" && !strings.HasSuffix(f.output, ".html"):
		return usageErrorf("-o %s: a differential flame graph is a web page; end the name in .html", f.output)
	}
	c, err := f.compare(con, oldPath, newPath)
	if err != nil {
		return err
	}
	if f.output != "" {
		if err := outfile.Write(f.output, func(w io.Writer) error { return flame.WriteDiff(w, c) }); err != nil || f.output == "-" {
			return err
		}
	}
	write := report.WriteDiff
	if f.table.json {
		write = report.WriteDiffJSON
	}
	return outfile.Write("-", func(w io.Writer) error { return write(w, c, f.table.options()) })
}

func (f *diffFlags) compare(con *console, oldPath, newPath string) (*stacks.Comparison, error) {
	f.folded.InThousandths = input.MixesFractions([]string{oldPath, newPath})
	old := f.viewFlags
	if f.isOneFile {
		old.side, f.side = pprof.Old, pprof.New
	}
	if f.oldSince != "" || f.oldUntil != "" {
		old.since, old.until = f.oldSince, f.oldUntil
	}
	if f.oldRange.HasRange() {
		old.filter.From, old.filter.To = f.oldRange.From, f.oldRange.To
	}
	// The page can group and filter by any label.
	keep := func(label string) bool { return f.table.needs(label) || f.output != "" && stacks.KeepMost(label) }
	before, err := old.load(con, []string{oldPath}, keep)
	if err != nil {
		return nil, err
	}
	after, err := f.load(con, []string{newPath}, keep)
	if err != nil {
		return nil, err
	}
	names := f.filterFlags
	names.filter.From, names.filter.To = 0, 0
	if err := cmp.Or(f.table.by.value.Check(before, after), checkRange("old", &old.filter, before), checkRange("new", &f.filter, after)); err != nil {
		return nil, err
	}
	if err := names.check(con, before, after); err != nil {
		return nil, err
	}
	return stacks.Compare(old.filter.Apply(before), f.filter.Apply(after), cmp.Or(f.value.value, f.table.by.value.Value()))
}

func checkRange(side string, filter *stacks.Filter, set *stacks.Set) error {
	if _, err := (&stacks.Filter{From: filter.From, To: filter.To}).Check(set); err != nil {
		return fmt.Errorf("%s: %w", side, err)
	}
	return nil
}
