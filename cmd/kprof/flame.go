package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kprof/kprof/internal/base/outfile"
	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/view/flame"
	"github.com/kprof/kprof/internal/view/stacks"
)

var graphWriters = map[string]func(*flame.Graph, io.Writer) error{
	"html": (*flame.Graph).WriteHTML, "svg": (*flame.Graph).WriteSVG, "folded": (*flame.Graph).WriteFolded,
}

type flameFlags struct {
	viewFlags
	outputs       []string
	format, split string
}

func newFlameCommand(con *console) *cobra.Command {
	var f flameFlags
	cmd := &cobra.Command{
		Use:   "flame [FILE|DIR]...",
		Short: "Draw flame graphs: of everything, of one module, or one for each module",
		Long: `Draw flame graphs: of everything, of one module, or one for each module.

  kprof flame                              cpu.pb.gz as flame.html, which works offline
  kprof flame --module ext4 -o ext4.svg    every stack through ext4, as a picture
  kprof flame --split graphs               a page for each module, and graphs/index.html
  kprof flame --value wall                 work and waiting together
  kprof flame --value locks                or any other event of the profile
  kprof flame --where state!=idle --value off-cpu
  kprof flame --format folded              for speedscope or FlameGraph
  kprof flame DIR --since 03:00 --until 03:05

Several files, or a folder of them, are added up. The page can group and filter
by any label, and for a recording made with --timeline it has a heat map.`,
		RunE: func(_ *cobra.Command, paths []string) error { return f.run(con, paths) },
	}
	flags := cmd.Flags()
	f.register(flags)
	flags.StringArrayVarP(&f.outputs, "output", "o", nil, "write `FILE`.html, .svg or .folded, or - for standard output; repeatable (default flame.html)")
	flags.StringVar(&f.format, "format", "", "the `FORMAT`, in place of the name's ending: html, svg or folded")
	flags.StringVar(&f.split, "split", "", "write NAME.html for each module, and index.html, into `DIR`")
	return cmd
}

func (f *flameFlags) run(con *console, paths []string) error {
	if err := f.check(); err != nil {
		return err
	}
	// Labels split stacks, which costs time and memory, and only a web page has a use for them.
	hasPage := f.split != "" || slices.ContainsFunc(f.outputs, func(path string) bool { return f.formatOf(path) == "html" })
	set, err := f.load(con, paths, func(label string) bool { return hasPage && stacks.KeepMost(label) })
	if err != nil {
		return err
	}
	if err := f.filterFlags.check(con, set); err != nil {
		return err
	}
	graph, err := flame.NewFiltered(set, &f.filter, f.value.value)
	if err != nil {
		return err
	}
	for _, path := range f.outputs {
		write := graphWriters[f.formatOf(path)]
		if err := outfile.Write(path, func(w io.Writer) error { return write(graph, w) }); err != nil {
			return err
		}
		announce(path)
	}
	if f.split != "" {
		index, err := graph.Split(f.split)
		if err != nil {
			return err
		}
		announce(index)
	}
	return nil
}

// check finds mistakes before any profile is read, and fills in the default output.
func (f *flameFlags) check() error {
	switch {
	case f.format != "" && graphWriters[f.format] == nil:
		return usageErrorf("--format: %q is not one of html, svg and folded", f.format)
	case f.split != "" && len(f.filter.Modules) > 0:
		return usageErrorf("--split draws every module and --module one; give one of them")
	case f.split != "" && len(f.outputs) == 0 && cmp.Or(f.format, "html") != "html":
		return usageErrorf("--split writes web pages; for one module as %s, use --module NAME", f.format)
	case f.split != "" || len(f.outputs) > 0:
	case f.format == "folded":
		f.outputs = []string{"-"}
	default:
		f.outputs = []string{"flame." + cmp.Or(f.format, "html")}
	}
	for _, path := range f.outputs {
		if graphWriters[f.formatOf(path)] == nil {
			return usageErrorf("-o %s: end the name in .html, .svg or .folded, or give --format", path)
		}
	}
	return nil
}

func (f *flameFlags) formatOf(path string) string {
	if path == "-" {
		return cmp.Or(f.format, "html")
	}
	return cmp.Or(f.format, strings.ToLower(strings.TrimPrefix(filepath.Ext(path), ".")))
}

func announce(path string) {
	if path != "-" {
		fmt.Fprintln(os.Stderr, "Wrote", text.Printable(path))
	}
}
