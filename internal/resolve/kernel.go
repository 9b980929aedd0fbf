package resolve

import (
	"iter"
	"math"
	"slices"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/base/warning"
	"github.com/kprof/kprof/internal/pprofout"
	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/symtab"
	"github.com/kprof/kprof/internal/symtab/kernel"
	"github.com/kprof/kprof/internal/symtab/kernel/modules"
	"github.com/kprof/kprof/internal/unwind"
)

// kernelCode looks kernel addresses up as they are sampled, since modules and BPF programs come and go.
type kernelCode struct {
	table     *kernel.Table // nil if its addresses are hidden
	locations *locations
	// loaded holds what lies outside the kernel's image, and is emptied whenever that changes.
	image, loaded frameCache[kernelFrame]
	core          *pprofout.Mapping
	mappings      map[mappingKey]*pprofout.Mapping
	// unknown stands for frames that the kernel hides or did not give.
	unknown, guest *Location
	bpfFunctions   iter.Seq2[uint64, uint64] // nil once they have been read
	addressMask    uint64
	frames         []kernelFrame
}

type mappingKey struct {
	name, buildID string
	inImage       bool
}

// kernelFrame is a location, and what its function means for the frames around it.
type kernelFrame struct {
	*Location
	function  string
	entryStub bool // its caller did not call it, but was stopped by it
	tracing   bool // it lies between a tracepoint and the BPF program
	role
}

// Code is part of schema.Frame.
func (f kernelFrame) Code() schema.Code {
	return schema.Code{Function: f.function, Module: f.mapping.Module}
}

func newKernelCode(config *Config, all *locations) *kernelCode {
	k := &kernelCode{
		table: config.Kernel, locations: all, bpfFunctions: config.BPFFunctions, addressMask: config.Machine.AddressMask,
		image: frameCache[kernelFrame]{}, loaded: frameCache[kernelFrame]{}, mappings: map[mappingKey]*pprofout.Mapping{},
	}
	guest := outsideImage(schema.Guest, schema.ModuleGuest, schema.KindGuest)
	guest.Modules = []schema.Module{{Name: schema.ModuleGuest, Kind: schema.KindGuest, Description: "Code of KVM guests"}}
	k.guest = all.named(Kernel, schema.Guest, schema.KernelSpace, guest)
	// The addresses that the kernel hides must not reach the profile either.
	k.unknown = all.named(Kernel, "[kernel]", schema.KernelSpace, k.mapping(new(kernel.Symbol), false))
	if k.table != nil {
		start, end, anchor := k.table.Text()
		k.core = &pprofout.Mapping{
			File: schema.CoreMapping + anchor, BuildID: k.table.BuildID(), Start: start, Limit: end, Offset: start, Module: schema.ModuleCore, Kind: schema.KindCore,
		}
		// The first lookup does the inference, which should not show in the profile or hold up its first samples.
		k.table.Lookup(start)
	}
	return k
}

// outsideImage makes the mapping of code that may be loaded anywhere, so it has the whole of the kernel's space.
func outsideImage(name, module, kind string) *pprofout.Mapping {
	return &pprofout.Mapping{File: name, Module: module, Kind: kind, Start: schema.KernelSpace, Limit: math.MaxUint64, Offset: schema.KernelSpace}
}

func (k *kernelCode) apply(e *event.SideBand) {
	if k.table == nil {
		return
	}
	switch e.Kind {
	case event.ModuleLoaded:
		k.table.ModuleLoaded(e.Name)
	case event.ModuleUnloaded:
		k.table.ModuleUnloaded(e.Name)
	case event.BPFAdded, event.StubAdded:
		k.table.AddCode(e.Name, e.Start, e.End-e.Start, e.Kind == event.BPFAdded)
	case event.CodeRemoved:
		k.table.RemoveCode(e.Start)
	default:
		return
	}
	clear(k.loaded)
}

// stack returns a sample's own kernel frames, leaf first. They are valid until the next call.
func (k *kernelCode) stack(sample *event.Sample) []kernelFrame {
	return withoutMachinery(k.untrimmedStack(sample), sample.Source.Within)
}

// untrimmedStack is like stack, but keeps the frames inside an allocator or a lock.
func (k *kernelCode) untrimmedStack(sample *event.Sample) []kernelFrame {
	only := func(l *Location) []kernelFrame { return append(k.frames[:0], kernelFrame{Location: l}) }
	switch {
	case sample.Guest:
		return only(k.guest)
	case sample.LeafOnly && len(sample.Kernel) == 0, k.table == nil && len(sample.Kernel) > 0:
		return only(k.unknown)
	}
	k.frames = k.frames[:0]
	isReturn := false
	for _, address := range sample.Kernel {
		frame := k.frame(unwind.Frame{Address: address, IsReturn: isReturn})
		k.frames, isReturn = append(k.frames, frame), !frame.entryStub
	}
	switch {
	case sample.FromTimer:
		// What the timer stopped comes after its entry stub. Nothing does, if that was user code.
		if stub := slices.IndexFunc(k.frames, func(f kernelFrame) bool { return f.entryStub }); stub >= 0 {
			return k.frames[stub+1:]
		}
		return only(k.unknown)
	case sample.Source.AtTracepoint:
		return k.withCall(k.frames[max(slices.IndexFunc(k.frames, func(f kernelFrame) bool { return !f.tracing }), 0):], sample)
	}
	return k.withLink(k.frames, sample.Caller)
}

func (k *kernelCode) frame(at unwind.Frame) kernelFrame {
	inImage, cache := k.core.Start <= at.Address && at.Address < k.core.Limit, k.loaded
	if inImage {
		cache = k.image
	}
	if frame, ok := cache[cacheKey(at)]; ok {
		return frame
	}
	symbol, found := k.table.Lookup(at.Instruction())
	// A program may end before or after its guessed end.
	if k.bpfFunctions != nil && (symbol.Kind == modules.BPF && symbol.Unsized || !found && !inImage) {
		k.sizeBPF()
		symbol, found = k.table.Lookup(at.Instruction())
	}
	mapping := k.mapping(&symbol, inImage)
	if !found && symbol.Unlisted {
		name := symtab.Unnamed(mapping.File, at.Address-symbol.Start)
		return cache.put(at, kernelFrame{Location: k.locations.named(Kernel, name, at.Address, mapping)})
	} else if !found {
		// kallsyms can lack a BPF program, kprof's own included, if others were unloaded while it was read.
		return cache.put(at, kernelFrame{Location: k.locations.named(Kernel, unknownName, at.Address, mapping), tracing: !inImage})
	}
	return cache.put(at, kernelFrame{
		Location:  k.locations.add(Location{Kind: Kernel, address: at.Address, instruction: at.Instruction(), mapping: mapping, symbolizer: k, kernel: &symbol}),
		entryStub: schema.IsEntryStub(symbol.Name),
		function:  symtab.FunctionName(symbol.Name),
		tracing:   symbol.Kind == modules.BPF || text.HasAnyPrefix(symbol.Name, "bpf_", "__bpf_", "__traceiter_", "perf_trace_", "__switch_to") || isProbe(symbol.Name),
		role:      roleOf(&symbol, symtab.FunctionName(symbol.Name)),
	})
}

// isProbe recognizes what runs between a kprobe or a system call and its program, and the trampolines of hooked returns.
func isProbe(name string) bool {
	return text.HasAnyPrefix(name, "trace_call_bpf", "kprobe_", "ftrace_trampoline", "ftrace_regs_call", "kretprobe_trampoline", "__kretprobe_trampoline",
		"trace_syscall_e", "syscall_trace_e", "syscall_exit_work", "syscall_exit_to_user_mode_prepare", "arch_rethook_trampoline", "return_to_handler")
}

// sizeBPF gives BPF programs their true ends. Otherwise nameless code, such as a seccomp filter, would take the name of the one before it.
func (k *kernelCode) sizeBPF() {
	for address, size := range k.bpfFunctions {
		if symbol, found := k.table.Lookup(address); found && symbol.Start == address {
			k.table.AddCode(symbol.Name, address, size, true)
		}
	}
	k.bpfFunctions = nil
}

func (k *kernelCode) mapping(symbol *kernel.Symbol, inImage bool) *pprofout.Mapping {
	name, module, kind := schema.ModuleMapping(symbol.Modules), schema.ModuleLabel(symbol.Modules), symbol.Kind.String()
	if len(symbol.Modules) == 0 {
		if inImage {
			return k.core
		}
		name, module, kind = schema.CoreMapping, schema.ModuleCore, schema.KindCore
	}
	key := mappingKey{name, symbol.ModuleBuildID(), inImage}
	if k.mappings[key] == nil {
		mapping := outsideImage(name, module, kind)
		mapping.BuildID = key.buildID
		if inImage {
			// A built-in module's functions lie in several places among the core's.
			mapping.Start, mapping.Limit, mapping.Offset = k.core.Start, k.core.Limit, k.core.Offset
		}
		for _, module := range symbol.Modules {
			mapping.Modules = append(mapping.Modules, schema.Module{Name: module, Kind: kind, Description: k.table.Description(module)})
		}
		k.mappings[key] = mapping
	}
	return k.mappings[key]
}

func (*kernelCode) warnings() *warning.Set { return nil }

// symbolize adds source lines to the symbols that were found on sampling.
func (k *kernelCode) symbolize(n *Namer, locations []*Location) bool {
	for _, l := range locations {
		symbol := l.kernel
		lines := k.table.Lines(*symbol, l.instruction)
		if lines == nil && symbol.File != "" {
			lines = []symtab.Line{{File: symbol.File}} // the views take a caller's subsystem from it
		}
		n.setFrame(l, symtab.Symbol{Name: symbol.Name, Start: symbol.Start, Size: symbol.End - symbol.Start, Lines: lines})
		l.frame.Subsystem, l.frame.Helper = symbol.Subsystem, symbol.Helper
	}
	return true
}
