package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/flame"
	"github.com/kprof/kprof/internal/view/output"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/wording"
)

type convertFlags struct {
	viewFlags
	outputs []string
	format  string
}

func newConvertCommand(con *console) *cobra.Command {
	var f convertFlags
	cmd := &cobra.Command{
		Use:   "convert INPUT... -o FILE",
		Short: "Add profiles up, filter them, and write them as pprof or for other tools",
		Long: `Add profiles up, filter them, and write them as pprof or for other tools.

  kprof convert perf.data -o cpu.pb.gz                  perf's recording, with modules
  kprof convert out.folded --kallsyms FILE -o cpu.pb.gz folded stacks, with modules by name
  kprof convert DIR --since 03:00 --until 03:05 -o night.pb.gz
  kprof convert cpu.pb.gz --module ext4 --from 2s --to 3s -o ext4.pb.gz
  kprof convert cpu.pb.gz -o cpu.json                   for the Firefox Profiler or Perfetto

An INPUT is a pprof file, a perf.data, folded stacks, a folder of them, or - for
standard input. A pprof file keeps every value; the other formats hold one --value.`,
		RunE: func(_ *cobra.Command, paths []string) error { return f.run(con, paths) },
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.outputs, "output", "o", nil, "write `FILE`: .html, .svg, .folded, .json or else pprof; - is standard output; repeatable")
	flags.StringVar(&f.format, "format", "", "the `FORMAT`, in place of the name's ending: pprof, html, svg, folded or firefox")
	f.register(flags)
	return cmd
}

func (f *convertFlags) run(con *console, paths []string) error {
	outputs, err := f.choose(con, paths)
	if err != nil {
		return err
	}
	defer outputs.Close()
	if err := outputs.Create(); err != nil {
		return err
	}
	// A pprof file alone needs no stacks of the Builder's, but it still decides which profiles can be added up.
	sum, merged := f.newBuilder(outputs.Needs), &pprofSum{}
	err = f.read(con, paths, func(p pprof.Stream) error {
		counted := p
		if !outputs.HasGraph() {
			counted = pprof.Stream{Profile: p.Tables()}
		}
		if err := sum.AddStream(counted); err != nil || !outputs.Has(output.Pprof) {
			return err
		}
		return merged.add(p)
	})
	if err != nil {
		return err
	}

	all, result := sum.Set(), merged.stream()
	if outputs.Has(output.Pprof) && !f.filter.IsZero() {
		var unfiltered *stacks.Set
		if result, unfiltered, err = f.selectFrom(result); err != nil {
			return err
		}
		if !outputs.HasGraph() {
			all = unfiltered
		}
	}
	if err := f.check(con, all); err != nil {
		return err
	}
	// A sum may have warnings of its own, beside those of its inputs.
	described := all
	if outputs.Has(output.Pprof) {
		if described, err = stacks.From(result.Tables()); err != nil {
			return err
		}
	}
	graph, err := flame.NewFiltered(all, &f.filter, f.value.value)
	if err != nil {
		return err
	}
	if err := outputs.WriteGraph(result, graph); err != nil {
		return err
	}
	for _, warning := range wording.Warnings(&described.About) {
		con.warnf("%s", warning)
	}
	announceAll(con, outputs, graph)
	return nil
}

// choose finds the mistakes in the outputs, before anything is read or written.
func (f *convertFlags) choose(con *console, paths []string) (output.List, error) {
	if len(f.outputs) == 0 {
		return nil, usageErrorf("no output is named; give -o FILE, or -o - for standard output")
	}
	for _, path := range f.outputs {
		if strings.HasSuffix(path, ".data") && f.format == "" {
			return nil, usageErrorf("-o %s: kprof reads perf.data, but does not write it; end the name in .pb.gz", path)
		}
		folder, err := os.Stat(filepath.Dir(path))
		if err == nil && path != "-" && slices.ContainsFunc(paths, func(input string) bool { return isSameFile(folder, input) }) {
			con.warnf("%s is in a folder that is read, where it may later be counted beside its inputs; move it out", path)
		}
	}
	outputs, err := output.Choose(f.outputs, f.format)
	if err != nil {
		return nil, usageError{err}
	}
	return outputs, f.protectInputs(paths, f.outputs)
}

// selectFrom filters a profile. The result has no name that only the other samples had, and says how it was filtered.
func (f *convertFlags) selectFrom(p pprof.Stream) (pprof.Stream, *stacks.Set, error) {
	selected, all, err := f.filter.Select(p)
	if err != nil {
		return p, nil, err
	}
	selected.Comments = append(slices.Clip(selected.Comments), schema.KeyFilter+": "+wording.Filter(f.filter.Apply(all)))
	compact := pprof.NewMerger()
	if err := compact.Add(selected); err != nil {
		return p, nil, err
	}
	return compact.Stream(), all, nil
}

// pprofSum adds profiles up, but spares a single one the cost of that.
type pprofSum struct {
	only   pprof.Stream
	merger *pprof.Merger
}

func (s *pprofSum) add(p pprof.Stream) error {
	switch {
	case s.merger == nil && s.only.Profile == nil:
		s.only = p
		return nil
	case s.merger == nil:
		s.merger = pprof.NewMerger()
		if err := s.merger.Add(s.only); err != nil {
			return pprof.Fatal{Err: err}
		}
		s.only = pprof.Stream{}
	}
	return s.merger.Add(p)
}

func (s *pprofSum) stream() pprof.Stream {
	if s.merger == nil {
		return s.only
	}
	return s.merger.Stream()
}
