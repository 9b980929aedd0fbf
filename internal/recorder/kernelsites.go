package recorder

import (
	"slices"
	"strings"

	"github.com/kprof/kprof/internal/pprofout"
	"github.com/kprof/kprof/internal/sampler"
	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/symtab"
	"github.com/kprof/kprof/internal/symtab/kernel"
	"github.com/kprof/kprof/internal/symtab/kernel/modules"
	"github.com/kprof/kprof/internal/unwind"
)

// kernelSites names kernel addresses as they are sampled, since modules and BPF programs come and go.
type kernelSites struct {
	kernel *kernel.Table // nil if its addresses are hidden
	// loaded holds what lies outside the kernel's image, and is emptied whenever that changes.
	image, loaded  siteCache
	core           *pprofout.Mapping
	mappings       map[string]*pprofout.Mapping
	guest, unknown *site // unknown stands for kernel frames that are hidden or were not given
	sizedBPF       bool
}

func newKernelSites(kernel *kernel.Table) *kernelSites {
	k := &kernelSites{kernel: kernel, image: siteCache{}, loaded: siteCache{}, mappings: map[string]*pprofout.Mapping{}}
	k.core = &pprofout.Mapping{File: schema.CoreMapping, Kind: schema.KindCore}
	k.guest = namedSite(schema.Guest, schema.KernelSpace, &pprofout.Mapping{
		File: schema.Guest, Kind: schema.KindGuest, Modules: []schema.Module{{Name: schema.ModuleGuest, Kind: schema.KindGuest, Description: "Code of KVM guests"}},
	})
	// The addresses that the kernel hides must not reach the profile either.
	k.unknown = namedSite("[kernel]", schema.KernelSpace, &pprofout.Mapping{File: schema.CoreMapping, Kind: schema.KindCore})
	if kernel == nil {
		return k
	}
	var anchor string
	k.core.Start, k.core.Limit, anchor = kernel.Text()
	k.core.File, k.core.Offset, k.core.BuildID = schema.CoreMapping+anchor, k.core.Start, kernel.BuildID()
	// The first lookup does the inference, which should not show in the profile or hold up its first samples.
	kernel.Lookup(k.core.Start)
	return k
}

func (k *kernelSites) apply(change *event.Change) {
	if k.kernel == nil {
		return
	}
	switch change.Kind {
	case event.ModuleLoaded:
		k.kernel.ModuleLoaded(change.Name)
	case event.ModuleUnloaded:
		k.kernel.ModuleUnloaded(change.Name)
	case event.BPFAdded, event.StubAdded:
		k.kernel.AddCode(change.Name, change.Start, change.End-change.Start, change.Kind == event.BPFAdded)
	case event.CodeRemoved:
		k.kernel.RemoveCode(change.Start)
	default:
		return
	}
	clear(k.loaded)
}

// appendStack appends a sample's kernel frames to an empty slice.
func (k *kernelSites) appendStack(sites []*site, sample *event.Sample) []*site {
	switch {
	case sample.Guest:
		return append(sites, k.guest)
	case sample.LeafOnly && len(sample.Kernel) == 0, k.kernel == nil && len(sample.Kernel) > 0:
		return append(sites, k.unknown)
	}
	sites = k.appendSites(sites, sample.Kernel)
	if !sample.FromTimer {
		return sites
	}
	// What the timer stopped comes after its entry stub. Nothing does, if that was user code.
	if stub := slices.IndexFunc(sites, func(s *site) bool { return s.interrupts }); stub >= 0 {
		return slices.Delete(sites, 0, stub+1)
	}
	return append(sites[:0], k.unknown)
}

func (k *kernelSites) appendSites(sites []*site, addresses []uint64) []*site {
	isReturn := false
	for _, address := range addresses {
		frame, cache := unwind.Frame{Address: address, IsReturn: isReturn}, k.loaded
		if k.inImage(address) {
			cache = k.image
		}
		s := cache[siteKey(frame)]
		if s == nil {
			s = cache.put(frame, k.newSite(frame))
		}
		sites, isReturn = append(sites, s), !s.interrupts
	}
	return sites
}

func (k *kernelSites) inImage(address uint64) bool {
	return k.core.Start <= address && address < k.core.Limit
}

func (k *kernelSites) newSite(frame unwind.Frame) *site {
	symbol, found := k.kernel.Lookup(frame.Instruction())
	if symbol.Kind == modules.BPF && !k.sizedBPF {
		k.sizeBPF()
		symbol, found = k.kernel.Lookup(frame.Instruction())
	}
	mapping := k.mapping(&symbol, frame.Address)
	if !found {
		return namedSite(unknownName, frame.Address, mapping)
	}
	s := newSite(frame.Address, mapping)
	s.instruction, s.kernel, s.interrupts = frame.Instruction(), &symbol, isEntryStub(symbol.Name)
	s.beginsInterrupt = schema.IsInterruptEntry(symtab.FunctionName(symbol.Name))
	s.frame.Symbol = symtab.Symbol{Name: symbol.Name, Start: symbol.Start, Size: symbol.End - symbol.Start}
	s.frame.Subsystem, s.frame.Helper = symbol.Subsystem, symbol.Helper
	return s
}

// The frame after an interrupt's or exception's assembly stub is the very instruction that was stopped.
func isEntryStub(name string) bool {
	return strings.HasPrefix(name, "asm_") && !strings.HasPrefix(name, "asm_call_") ||
		strings.HasPrefix(name, "el1h_64_") && !strings.HasSuffix(name, "_handler") ||
		name == "el0t_64_irq" || name == "el1_irq" || name == "el0_irq_naked"
}

// Without sizes, nameless code such as a seccomp filter would take the name of the BPF program before it.
func (k *kernelSites) sizeBPF() {
	k.sizedBPF = true
	for address, size := range sampler.BPFFunctions() {
		if symbol, found := k.kernel.Lookup(address); found && symbol.Start == address {
			k.kernel.AddCode(symbol.Name, address, size, true)
		}
	}
}

func (k *kernelSites) mapping(symbol *kernel.Symbol, address uint64) *pprofout.Mapping {
	name, kind := schema.ModuleMapping(symbol.Modules), symbol.Kind.String()
	if len(symbol.Modules) == 0 {
		if k.inImage(address) {
			return k.core
		}
		name, kind = schema.CoreMapping, schema.KindCore
	}
	mapping := k.mappings[name]
	if mapping == nil {
		mapping = &pprofout.Mapping{File: name, Kind: kind}
		for _, module := range symbol.Modules {
			mapping.Modules = append(mapping.Modules, schema.Module{Name: module, Kind: kind, Description: k.kernel.Description(module)})
		}
		k.mappings[name] = mapping
	}
	return mapping
}
