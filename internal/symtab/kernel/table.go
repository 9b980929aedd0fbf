// Package kernel names the addresses of a running or saved kernel, with their modules and source lines.
package kernel

import (
	"iter"
	"runtime"

	"github.com/kprof/kprof/internal/objfile/debugfile"
	"github.com/kprof/kprof/internal/symtab/kernel/kallsyms"
	"github.com/kprof/kprof/internal/symtab/kernel/modules"
	"github.com/kprof/kprof/internal/symtab/kernel/srcindex"
)

// Options chooses the files that describe a kernel.
type Options struct {
	Kallsyms, ModulesDir, Vmlinux string
	Source                        modules.Source
	DebugDirs                     []string
	NoLines                       bool
	Servers                       *debugfile.Client // asked for lines only, so that no download delays the start; nil for none
	// Live is for sampling: a Kallsyms file is rebased on the running kernel, and refused if it is another build's.
	Live bool
	// OnlyByAddress promises that the caller needs no variables and searches for no name, so the cache may serve.
	OnlyByAddress bool
	// NewerBPF yields the functions of the BPF programs that were loaded after the table. It may be nil.
	NewerBPF iter.Seq2[uint64, uint64]
	Warn     func(format string, args ...any)

	root string // where /proc, /sys and /lib lie in tests
}

// Symbol is a kernel function.
type Symbol struct {
	Name       string   // as kallsyms has it
	Start, End uint64   // the padding before Start is the function's too
	Modules    []string // sorted; nil for the core
	Kind       modules.Kind
	File       string // that it was compiled from; "" if unknown
	Subsystem  string // "" if unknown
	Helper     bool   // its time is its caller's subsystem's
	Unsized    bool   // it is generated code, and End is a guess
	// Unlisted marks a place in a recorded kernel or module whose symbols are not at hand. Start is where that begins.
	Unlisted bool

	loadable *moduleBuild
}

// Table names the addresses of one kernel. Only Lines may be called concurrently with the other methods.
type Table struct {
	options  Options
	host     host      // zero for a saved kernel
	recorded *Recorded // nil unless LoadRecorded made it

	list     *kallsyms.List
	image    kallsyms.Table
	source   modules.Source
	builtins modules.Map
	loaded   loadedCode
	snapshot *snapshot // unless it is nil, it takes the place of image and inference, and list has no symbols

	index     *srcindex.Index
	inference *modules.Inference // made when it is first needed

	debug kernelDebug // after Load, only Lines touches it

	descriptions map[string]string
	byName       map[string][]*kallsyms.Symbol
}

// Load reads a kernel's symbols and finds its built-in modules.
func Load(options Options) (*Table, error) {
	if options.Warn == nil {
		options.Warn = func(string, ...any) {}
	}
	k := &Table{options: options, index: srcindex.Embedded()}
	if options.Live || options.Kallsyms == "" {
		k.host = runningHost(options.root)
	}
	load := k.load
	if k.mayUseCache() {
		load = k.loadThroughCache
	}
	if err := load(); err != nil {
		return nil, err
	}
	return k, nil
}

func (k *Table) load() error {
	if k.options.Live {
		runtime.GC() // The symbols can then have the room that the kernel's BTF took.
	}
	if err := k.readSymbols(); err != nil {
		return err
	}
	if err := k.findVmlinux(); err != nil {
		return err
	}
	return k.findBuiltins()
}

// Lookup names the function at an address. In a hole it returns false, and still the modules if they are known.
func (k *Table) Lookup(addr uint64) (Symbol, bool) {
	symbol, found := k.lookupListed(addr)
	if !found && k.recorded != nil {
		return k.unlisted(addr, symbol), false
	}
	return symbol, found
}

func (k *Table) lookupListed(addr uint64) (Symbol, bool) {
	f, origin := k.findInImage(addr)
	if f == nil && !k.list.Text.Contains(addr) {
		return k.lookupLoaded(addr)
	}
	if f == nil {
		return k.inImage(addr), false
	}
	symbol := k.inImage(f.Addr)
	symbol.Name, symbol.Start, symbol.End = f.Name, f.Addr, f.End
	symbol.setOrigin(origin)
	return symbol, true
}

func (k *Table) findInImage(addr uint64) (*kallsyms.Function, modules.Origin) {
	if k.snapshot != nil {
		return k.snapshot.find(addr)
	}
	if f := k.image.Find(addr); f != nil {
		return f, k.infer().Origin(f.Addr)
	}
	return nil, modules.Origin{}
}

func (s *Symbol) setOrigin(origin modules.Origin) {
	s.File, s.Subsystem, s.Helper = origin.File, origin.Subsystem, origin.Helper
}

// inImage returns the modules that own an address of the kernel image.
func (k *Table) inImage(addr uint64) Symbol {
	symbol := Symbol{Modules: k.builtins.At(addr)}
	if symbol.Modules != nil {
		symbol.Kind = modules.Builtin
	}
	return symbol
}

// Source says where the built-in modules came from.
func (k *Table) Source() modules.Source { return k.source }

// Text returns the bounds of the kernel's code, and the symbol at its start.
func (k *Table) Text() (start, end uint64, anchor string) {
	return k.list.Text.Start, k.list.Text.End, k.list.Anchor
}

// BuildID returns the running or recorded kernel's build ID in hex, or "".
func (k *Table) BuildID() string {
	if k.recorded != nil {
		return k.recorded.BuildID
	}
	return k.host.buildID("sys/kernel/notes")
}

// BootID returns what tells this boot of the running kernel from every other, or "".
func (k *Table) BootID() string { return k.host.bootID }

// ModuleBuildID returns the build ID of the loadable module that holds the function, or "".
func (s *Symbol) ModuleBuildID() string {
	if s.loadable == nil {
		return ""
	}
	return s.loadable.buildID
}

// Description returns what a module says that it is, or "".
func (k *Table) Description(module string) string {
	if k.descriptions == nil {
		k.descriptions, _ = readModulesFile(k, "modules.builtin.modinfo", modules.ReadDescriptions)
		if k.descriptions == nil {
			k.descriptions = map[string]string{}
		}
	}
	if _, known := k.descriptions[module]; !known && !k.host.isOutOfTree(module) {
		k.descriptions[module] = modules.Describe(k.index, module)
	}
	return k.descriptions[module]
}
