package code

import (
	"debug/elf"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/cilium/ebpf"

	"github.com/kprof/kprof/internal/objfile/disasm"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/symtab"
	"github.com/kprof/kprof/internal/symtab/kernel"
	"github.com/kprof/kprof/internal/symtab/kernel/modules"
	"github.com/kprof/kprof/internal/symtab/kernel/peek"
)

func (f *Finder) isThisBoot(r *Recording) bool {
	// In a profile that was merged from several boots, nothing says which of them a function is from.
	return f.bootID != "" && slices.Equal(r.BootIDs, []string{f.bootID})
}

func (f *Finder) inRunningKernel(function *Function) (*Code, error) {
	switch ids := function.Recording.BootIDs; {
	case len(ids) == 0:
		return nil, errors.New("the profile does not say which boot it is of, so the running kernel is not read")
	case len(ids) > 1:
		return nil, errors.New("the profile was merged from several boots, so the running kernel is not read")
	case !f.isThisBoot(function.Recording):
		return nil, errors.New("the profile is of another boot or machine than the running kernel")
	}
	if f.running == nil {
		f.running = new(found[*kernel.Table])
		f.running.value, f.running.err = f.loadRunningKernel()
	}
	table, err := f.running.value, f.running.err
	if err != nil {
		return nil, err
	}
	symbol, err := sameFunction(table, function)
	if err != nil {
		return nil, err
	}
	var program *ebpf.ProgramInfo
	if function.Kind == schema.KindBPF {
		if program, err = recordedBPF(function); err != nil {
			return nil, err
		}
	}
	// What is read is bounded by the kernel's own list of functions, whatever the profile says.
	bytes, err := peek.Read(symbol.Start, min(function.Size, symbol.End-symbol.Start))
	if err != nil {
		return nil, err
	}
	machine := elf.EM_X86_64
	if runtime.GOARCH == "arm64" {
		machine = elf.EM_AARCH64
	}
	code := &Code{
		Machine: machine, Start: symbol.Start, Bytes: bytes, From: RunningKernel,
		Lines:  func(address uint64) []symtab.Line { return table.Lines(symbol, address) },
		Target: func(in *disasm.Instruction) Target { return runningTarget(table, symbol, in) },
	}
	if program != nil {
		code.addBPFLines(program, symbol.Name)
	}
	return code, nil
}

func (f *Finder) loadRunningKernel() (*kernel.Table, error) {
	if err := peek.Check(); err != nil {
		return nil, err
	}
	options := kernel.Options{
		ModulesDir: f.options.ModulesDir, DebugDirs: f.options.DebugDirs, Servers: f.options.Servers, Source: modules.None, Warn: f.options.Warn,
	}
	for _, file := range f.given {
		if file.BuildID != "" && file.BuildID == kernel.RunningBuildID() && file.Section(".symtab") != nil {
			options.Vmlinux = file.Name
		}
	}
	return kernel.Load(options)
}

// sameFunction finds the recorded function in the kernel of the same boot. Only the kernel's image is sure to be still there.
func sameFunction(table *kernel.Table, function *Function) (kernel.Symbol, error) {
	named := table.Named(function.Symbol)
	at := slices.IndexFunc(named, func(s kernel.Symbol) bool { return s.Start == function.Start })
	symbol, isFunction := table.Lookup(function.Start)
	isThere := at >= 0 && isFunction && symbol.Start == function.Start
	switch {
	case function.Kind == schema.KindBPF:
		if !isThere {
			return symbol, errBPFGone
		}
	case function.Kind == schema.KindLoadable && function.Mapping.BuildID == "":
		return symbol, fmt.Errorf("%s has no build ID, so the module that is loaded now may be another", function.Mapping.File)
	case function.Kind == schema.KindLoadable:
		if !isThere || symbol.ModuleBuildID() != function.Mapping.BuildID {
			return symbol, fmt.Errorf("%s has been unloaded or loaded again since the recording", function.Mapping.File)
		}
	case !function.inImage():
		return symbol, errors.New("the kernel made this code at run time, and may have changed it since")
	case !isThere || function.Mapping.BuildID != table.BuildID():
		return symbol, errors.New("the running kernel does not have this function where the profile does")
	}
	return symbol, nil
}

func runningTarget(table *kernel.Table, from kernel.Symbol, in *disasm.Instruction) Target {
	if !in.HasTarget {
		return Target{}
	}
	address := in.Target
	symbol, ok := table.Lookup(address)
	if runtime.GOARCH == "arm64" && from.Kind == modules.Loadable && in.Direct && (in.Flow == disasm.Call || in.Flow == disasm.Jump) && address != symbol.Start {
		address = throughVeneer(address)
		symbol, ok = table.Lookup(address)
	}
	if ok && address >= symbol.Start {
		return Target{Symbol: symbol.Name, Offset: address - symbol.Start}
	}
	// kallsyms gives no sizes, so a variable is named only at its very start.
	return Target{Symbol: table.NameAt(address)}
}

// throughVeneer follows the nameless stub by which an arm64 module reaches a function that is too far for a branch.
func throughVeneer(address uint64) uint64 {
	stub, _ := peek.Read(address, 12)
	steps := disasm.Decode(elf.EM_AARCH64, stub, address, nil)
	if len(steps) == 3 && steps[1].HasTarget && !steps[1].Direct && strings.HasPrefix(steps[1].Text, "add x16,") && steps[2].Text == "br x16" {
		return steps[1].Target
	}
	return address
}
