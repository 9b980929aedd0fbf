// Package byname tells the module of a kernel function from its name alone, for stacks that come with no addresses.
package byname

import (
	"slices"
	"strings"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/symtab"
	"github.com/kprof/kprof/internal/symtab/kernel"
	"github.com/kprof/kprof/internal/symtab/kernel/modules"
	"github.com/kprof/kprof/internal/symtab/kernel/srcindex"
)

// Place is where a function belongs. The zero value is the core kernel, or a name that nothing is known of.
type Place struct {
	Module string // a value of schema.LabelModule, or "" for the core
	Kind   string // a value of schema.LabelModuleKind, or "" if only the source index knows the function
	modules.Origin
	Ambiguous bool // functions of that name are in several modules, or in one and the core, so it has none
}

// Finder places functions by a kernel's symbols, and those that the kernel lacks by the index of the kernel's source.
type Finder struct {
	table  *kernel.Table       // nil if there is none
	clones map[string][]string // the table's names that have a compiler's suffix, by their plain names
	// isGiven says that the table is the recorded kernel's. The running kernel only may be.
	isGiven bool
	index   *srcindex.Index
}

// New reads the symbols that the options name. With none it takes the running kernel's, if it may read them.
// It returns nil if the options turn modules off.
func New(options kernel.Options) (*Finder, error) {
	if options.Source == modules.None {
		return nil, nil //nolint:nilnil // a nil Finder places nothing
	}
	f := &Finder{index: srcindex.Embedded(), clones: map[string][]string{}, isGiven: options.Kallsyms != ""}
	options.NoLines, options.Servers = true, nil
	isAsked := f.isGiven || options.Vmlinux != "" || options.ModulesDir != "" || options.Source != modules.Auto
	if !isAsked {
		options.Warn = nil
	}
	table, err := kernel.Load(options)
	if err != nil && isAsked {
		return nil, err
	} else if err != nil {
		return f, nil //nolint:nilerr // the index needs no privilege
	}
	f.table = table
	for symbol := range table.Symbols() {
		if plain, _, isClone := strings.Cut(symbol.Name, "."); isClone && symbol.IsFunction() {
			f.clones[plain] = append(f.clones[plain], symbol.Name)
		}
	}
	return f, nil
}

// Source says what the names are looked up in.
func (f *Finder) Source() string {
	switch {
	case f.isGiven:
		return "the given symbols"
	case f.table != nil:
		return "the running kernel"
	}
	return "kprof's index of kernel source"
}

// Describe returns what a module says that it is, or "".
func (f *Finder) Describe(module string) string {
	if f.table != nil && f.table.Description(module) != "" {
		return f.table.Description(module)
	}
	return modules.Describe(f.index, module)
}

// Find places all the kernel functions of a profile, whose names must be distinct.
func (f *Finder) Find(names []string) map[string]Place {
	places, witnesses := make(map[string]Place, len(names)), map[string]int{}
	for _, name := range names {
		places[name] = f.place(name)
		witnesses[places[name].Module]++
	}
	// The index keeps short hashes, so a name that it lacks may get a module at random. A second function,
	// or the module's name at the start of the function's, rules that out.
	for name, place := range places {
		if place.Module != "" && place.Kind == "" && witnesses[place.Module] < 2 && !strings.HasPrefix(strings.TrimLeft(name, "_"), place.Module+"_") {
			places[name] = Place{}
		}
	}
	return places
}

func (f *Finder) place(name string) Place {
	if strings.HasPrefix(name, "bpf_prog_") && len(name) >= len("bpf_prog_")+16 && strings.Trim(name[9:25], "0123456789abcdef") == "" {
		return Place{Module: schema.ModuleBPF, Kind: schema.KindBPF}
	}
	here, inSource := f.inTable(name), f.inIndex(symtab.FunctionName(name))
	if len(here) == 0 {
		return agree(inSource)
	}
	place := agree(here)
	// Another machine's kernel may have another of the functions that share this name.
	if !f.isGiven && place.Module != "" && agree(inSource).Ambiguous {
		return Place{Ambiguous: true}
	}
	return place
}

// agree returns what all the functions of one name have in common.
func agree(places []Place) (common Place) {
	for i, place := range places {
		switch {
		case i == 0:
			common = place
		case place.Module != common.Module:
			return Place{Ambiguous: true}
		case place.Subsystem != common.Subsystem:
			common.Origin = modules.Origin{}
		case place.File != common.File:
			common.File = ""
		}
	}
	return common
}

func (f *Finder) inTable(name string) (places []Place) {
	if f.table == nil {
		return nil
	}
	// Tools differ in whether they keep a suffix such as .isra.0, and builds in which one a function gets.
	plain, _, hasSuffix := strings.Cut(name, ".")
	symbols := f.table.Named(name)
	if !hasSuffix || len(symbols) == 0 {
		for _, other := range append([]string{plain}, f.clones[plain]...) {
			symbols = append(symbols, f.table.Named(other)...)
		}
	}
	for _, symbol := range symbols {
		place := Place{Module: schema.ModuleLabel(symbol.Modules), Origin: modules.Origin{File: symbol.File, Subsystem: symbol.Subsystem, Helper: symbol.Helper}}
		switch symbol.Kind {
		case modules.Builtin:
			place.Kind = schema.KindBuiltin
		case modules.Loadable:
			place.Kind = schema.KindLoadable
		case modules.BPF:
			place.Module, place.Kind = schema.ModuleBPF, schema.KindBPF
		case modules.Core:
			place.Module = ""
		}
		places = append(places, place)
	}
	return places
}

// inIndex returns a place for each file and release that defines a name.
func (f *Finder) inIndex(name string) (places []Place) {
	for _, definition := range f.index.AppendDefinitions(nil, name) {
		for release := range f.index.Releases() {
			if !definition.Releases.Has(release) {
				continue
			}
			objects, _ := f.index.Objects(definition.File, release)
			var names []string
			for _, object := range objects {
				if f.index.Licensed(object).Has(release) {
					names = append(names, f.index.ModuleName(object))
				}
			}
			// Which of the modules that share a file were built is the configuration's choice.
			if len(names) == 0 || len(names) < len(objects) {
				names = append(names, "")
			}
			for _, module := range slices.Compact(names) {
				places = append(places, Place{Module: module, Origin: modules.OriginOf(f.index.Path(definition.File))})
			}
		}
	}
	return places
}
