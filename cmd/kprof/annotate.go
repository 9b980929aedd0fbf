package main

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/google/pprof/profile"
	"github.com/spf13/cobra"

	"github.com/kprof/kprof/internal/base/outfile"
	"github.com/kprof/kprof/internal/symtab/code"
	"github.com/kprof/kprof/internal/view/annotate"
)

type annotateFlags struct {
	viewFlags
	code          code.Options
	sources       annotate.Sources
	home          string
	limit, around uint
	json          bool
}

func newAnnotateCommand(con *console) *cobra.Command {
	var f annotateFlags
	cmd := &cobra.Command{
		Use:   "annotate FUNCTION [FILE|DIR]...",
		Short: "Show a function's instructions, and the share of each",
		Long: `Show a function's instructions, with source lines where known, and the share of each.

  sudo kprof annotate nft_do_chain             from cpu.pb.gz and the running kernel
  kprof annotate parse app.pb.gz --around 3    only what is near a sampled instruction
  kprof annotate ext4_map_blocks old.pb.gz --vmlinux vmlinux --source-dir linux

Code is shown only if it is the recorded build's: from a file with its build ID,
or from the running kernel in the same boot. Without code, offsets are shown.`,
		Args: usageArgs(func(_ *cobra.Command, args []string) error {
			if len(args) == 0 || args[0] == "" {
				return fmt.Errorf("no function is named; give one, as kprof report --by function lists them")
			}
			return nil
		}),
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd, con, args[0], args[1:]) },
	}
	flags := cmd.Flags()
	f.register(flags)
	flags.StringVar(&f.home, "in", "", "keep only the function in the module or binary `NAME`, where several have one")
	flags.UintVarP(&f.limit, "limit", "n", 3, "show `N` functions of that name or that it is inlined in, or with 0 all; JSON has all by default")
	flags.UintVar(&f.around, "around", 0, "show only `N` instructions on each side of those with a share (default: all)")
	flags.BoolVar(&f.json, "json", false, "write JSON")
	flags.StringArrayVar(&f.code.Files, "binary", nil, "a copy of a program, library or module, or its debug `FILE`; repeatable")
	flags.Lookup("modules-dir").Usage = "look for loadable modules below `DIR`, beside /lib/modules/RELEASE"
	flags.StringArrayVar(&f.sources.Dirs, "source-dir", nil, "take source text from the tree at `DIR`; repeatable")
	return cmd
}

func (f *annotateFlags) run(cmd *cobra.Command, con *console, name string, paths []string) error {
	finder, err := f.finder(con)
	if err != nil {
		return err
	}
	search := annotate.NewSearch(name)
	var hasPlaces bool
	f.tagsLines = search.FoundLines
	f.tagger = func(p *profile.Profile) func(*profile.Sample, []*profile.Location) int {
		hasPlaces = hasPlaces || len(p.Location) == 0 || slices.ContainsFunc(p.Location, isPlace)
		return search.Tagger(p)
	}
	all, err := f.load(con, paths, nil)
	if err != nil {
		return err
	}
	if !hasPlaces {
		return errors.New("the profile has names but no addresses or lines, as folded stacks do; see a function's callers and callees with kprof report --function")
	}
	if err := f.check(con, all); err != nil {
		return err
	}
	listing := annotate.Listing{Set: f.filter.Apply(all)}
	if listing.Value, err = search.Choose(listing.Set, f.value.value); err != nil {
		return err
	}
	if listing.Functions, err = search.Weigh(listing.Set, listing.Value, f.home); err != nil {
		return err
	}
	if shown := int(min(f.limit, uint(len(listing.Functions)))); shown > 0 && (!f.json || cmd.Flags().Changed("limit")) {
		listing.Functions, listing.Others = listing.Functions[:shown], listing.Functions[shown:]
	}
	for _, function := range listing.Functions {
		function.Disassemble(finder, &f.sources)
	}
	if f.json {
		return outfile.Write("-", listing.WriteJSON)
	}
	terminal, _ := stdoutTerminal()
	style := annotate.Style{Around: -1, Width: terminal.Width, Colour: terminal.Colour}
	if cmd.Flags().Changed("around") {
		style.Around = int(min(f.around, code.MaxSize))
	}
	return outfile.Write("-", func(w io.Writer) error { return listing.Write(w, style) })
}

// isPlace reports whether a location says where in its function it is.
func isPlace(location *profile.Location) bool {
	return location.Address != 0 || len(location.Line) > 0 && location.Line[0].Line != 0
}

func (f *annotateFlags) finder(con *console) (*code.Finder, error) {
	warnUnlessFolder(con, "modules-dir", f.kernel.modulesDir)
	for _, dir := range f.sources.Dirs {
		warnUnlessFolder(con, "source-dir", dir)
	}
	if f.kernel.vmlinux != "" {
		f.code.Files = append(f.code.Files, f.kernel.vmlinux)
	}
	f.code.ModulesDir, f.code.DebugDirs = f.kernel.modulesDir, f.debugDirs
	f.code.Warn, f.code.Servers = con.warnf, debugServers()
	return code.NewFinder(f.code)
}
