package main

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/view/flame"
	"github.com/kprof/kprof/internal/view/output"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/wording"
)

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
	flags.StringVar(&f.format, "format", "", "the `FORMAT`, in place of the name's ending: html, svg, folded or firefox")
	flags.StringVar(&f.split, "split", "", "write NAME.html for each module, and index.html, into `DIR`")
	return cmd
}

func (f *flameFlags) run(con *console, paths []string) error {
	outputs, err := f.choose()
	if err != nil {
		return err
	}
	if err := f.protectInputs(paths, f.outputs); err != nil {
		return err
	}
	set, err := f.load(con, paths, func(label string) bool { return outputs.Needs(label) || f.split != "" && stacks.KeepMost(label) })
	if err != nil {
		return err
	}
	if err := f.check(con, set); err != nil {
		return err
	}
	graph, err := flame.NewFiltered(set, &f.filter, f.value.value)
	if err != nil {
		return err
	}
	defer outputs.Close()
	if err := outputs.Create(); err != nil {
		return err
	}
	if err := outputs.WriteGraph(pprof.Stream{}, graph); err != nil {
		return err
	}
	// A picture shows the profile's warnings itself.
	if !outputs.Has(output.HTML) && !outputs.Has(output.SVG) {
		for _, warning := range wording.Warnings(&set.About) {
			con.warnf("%s", warning)
		}
	}
	announceAll(con, outputs, graph)
	if f.split != "" {
		index, err := graph.Split(f.split)
		if err != nil {
			return err
		}
		announce(index)
	}
	return nil
}

// choose finds mistakes before any profile is read, and fills in the default output.
func (f *flameFlags) choose() (outputs output.List, err error) {
	switch {
	case f.format != "" && !output.IsGraph(f.format):
		return nil, usageErrorf("--format: %q is not one of html, svg, folded and firefox", f.format)
	case f.split != "" && len(f.filter.Modules) > 0:
		return nil, usageErrorf("--split draws every module and --module one; give one of them")
	case f.split != "" && len(f.outputs) == 0 && cmp.Or(f.format, output.HTML) != output.HTML:
		return nil, usageErrorf("--split writes web pages; for one module as %s, use --module NAME", f.format)
	case f.split != "" || len(f.outputs) > 0:
	case f.format == output.Folded:
		f.outputs = []string{"-"}
	default:
		f.outputs = []string{"flame." + output.EndingOf(cmp.Or(f.format, output.HTML))}
	}
	for _, path := range f.outputs {
		format := cmp.Or(f.format, output.FormatOf(path))
		if format == "" && path != "-" {
			return nil, usageErrorf("-o %s: end the name in .html, .svg or .folded, or give --format", path)
		}
		outputs = append(outputs, &output.Output{Path: path, Format: cmp.Or(format, output.HTML)})
	}
	return outputs, nil
}

// announceAll names the outputs of a graph, and says what had to be made up for them.
func announceAll(con *console, outputs output.List, graph *flame.Graph) {
	if outputs.Has(output.Firefox) {
		for _, caveat := range graph.FirefoxCaveats() {
			con.warnf("in the Firefox Profiler's format, %s", caveat)
		}
	}
	for _, o := range outputs {
		announce(o.Path)
	}
}

func announce(path string) {
	if path != "-" {
		fmt.Fprintln(os.Stderr, "Wrote", text.Printable(path))
	}
}
