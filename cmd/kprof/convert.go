package main

import (
	"github.com/google/pprof/profile"
	"github.com/spf13/cobra"

	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/view/output"
)

type convertFlags struct {
	inputFlags
	outputs []string
	format  string
}

func newConvertCommand(con *console) *cobra.Command {
	var f convertFlags
	cmd := &cobra.Command{
		Use:   "convert INPUT... -o FILE",
		Short: "Add profiles up, and write them in another format",
		RunE:  func(_ *cobra.Command, paths []string) error { return f.run(con, paths) },
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.outputs, "output", "o", nil, "write `FILE`: .html, .svg, .folded or else pprof; - is standard output; repeatable")
	flags.StringVar(&f.format, "format", "", "the `FORMAT`, in place of the name's ending: pprof, html, svg or folded")
	f.register(flags)
	return cmd
}

func (f *convertFlags) run(con *console, paths []string) error {
	if len(f.outputs) == 0 {
		return usageErrorf("no output is named; give -o FILE, or -o - for standard output")
	}
	outputs, err := output.Choose(f.outputs, f.format)
	if err != nil {
		return usageError{err}
	}
	defer outputs.Close()
	if err := outputs.Create(); err != nil {
		return err
	}
	var inputs []pprof.Stream
	err = f.read(con, paths, func(p pprof.Stream) error {
		inputs = append(inputs, p)
		return nil
	})
	if err != nil {
		return err
	}
	if len(inputs) == 1 && outputs[0].Format == "pprof" && len(outputs) == 1 {
		return outputs.Write(inputs[0])
	}
	var profiles []*profile.Profile
	for _, p := range inputs {
		profiles = append(profiles, p.Collect())
	}
	sum, err := profile.Merge(profiles)
	if err != nil {
		return err
	}
	return outputs.Write(pprof.Stream{Profile: sum})
}
