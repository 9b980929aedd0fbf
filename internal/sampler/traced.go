package sampler

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/cilium/ebpf/btf"
	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/sampler/inspect"
	"github.com/kprof/kprof/internal/schema"
)

// These notes tell a profile's reader which allocations the tracepoints miss.
const (
	allocsNote = "Objects taken in bulk, as the network takes its sk_buffs, fire no tracepoint and are missing. So are vmalloc and per-CPU memory."
	pagesNote  = "Pages taken in bulk, as vmalloc and network drivers take theirs, fire no tracepoint and are missing. " +
		"The slabs behind allocs are pages too, so the two overlap."
)

// eventSource samples every event but the clocks and locks. Each has a copy of a program, and they share one kind of record.
func eventSource(config *Config, kernel *kernelSetup) *source {
	s := &source{maps: sharedEventMaps(config)}
	byEvent := make([]*event.Source, len(config.Events))
	for i, e := range config.Events {
		if e.Kind == Clock || e.Kind == Locks {
			continue
		}
		byEvent[i] = describeEvent(e)
		s.samples = append(s.samples, byEvent[i])
		for _, p := range kernel.programsOf(i, e) {
			if !slices.Contains(s.programs, p) {
				s.programs = append(s.programs, p)
			}
		}
	}
	if s.samples == nil {
		return nil
	}

	sample, slabs := newSampleDecoder(nil, kernel), labelCache[[len(bpfSample{}.Detail.Object.Cache)]byte]{}
	largestInSlab, large := uint32(2)<<kernel.settings.PageShift, schema.Labels("").With(schema.LabelSlab, schema.SlabLarge)
	s.decoders = map[bpfRecordKind]decoder{bpfRecordKindRECORD_EVENT: func(record []byte, handler event.Handler) {
		header := sample.decode(record)
		detail, weight := &header.Detail, header.Value
		sample.Source, sample.Caller, sample.Labels = byEvent[header.Event], detail.Address, ""
		sample.Values = append(sample.Values[:0], 1, int64(weight))
		if config.Events[header.Event].Kind == Allocs {
			if detail.Size == 0 {
				return // the allocation failed
			}
			// Rounding at random keeps the sum of objects unbiased.
			objects := (weight + rand.Uint64N(uint64(detail.Size))) / uint64(detail.Size) //nolint:gosec // it is no secret
			sample.Values = append(sample.Values, int64(objects))
			sample.Labels = slabs.of(detail.Object.Cache, func() schema.Labels {
				return schema.Labels("").With(schema.LabelSlab, unix.ByteSliceToString(detail.Object.Cache[:]))
			})
			if sample.Labels == "" && detail.Size > largestInSlab {
				sample.Labels = large
			}
		}
		handler.Sample(&sample.Sample)
	}}
	return s
}

func sharedEventMaps(config *Config) map[string]uint32 {
	return map[string]uint32{bpfMapPacers: uint32(len(config.Events)), bpfMapScratches: uint32(bpfScratchSlotSLOT_SHARED) + uint32(bpfLimitSHARED_SLOTS)}
}

func describeEvent(e Event) *event.Source {
	described := &event.Source{Event: e.Name, Values: []schema.ValueType{schema.Samples, e.ValueType()}, AtTracepoint: e.Kind > PacedCounter}
	switch e.Kind {
	case Function:
		described.Function = e.function.address
	case Allocs:
		described.Values, described.Within, described.Note = append(described.Values, schema.AllocObjects), event.Allocator, allocsNote
	case Pages:
		described.Within, described.Note = event.Allocator, pagesNote
	default:
	}
	return described
}

// programsOf returns the programs that sample the event at an index. One program serves all system calls.
func (k *kernelSetup) programsOf(index int, e Event) (programs []program) {
	switch {
	case e.Kind == Counter:
		programs = programsNamed(bpfProgCountOverflow)
	case e.Kind == PacedCounter:
		programs = programsNamed(bpfProgCountEach)
	case e.Kind == Tracepoint:
		programs = []program{{name: bpfProgTracePoint, target: e.tracepoint.Name}}
	case e.Kind == SystemCall && isEntry(e):
		return programsNamed(bpfProgEnterSystemCall)
	case e.Kind == SystemCall:
		return programsNamed(bpfProgLeaveSystemCall)
	case e.Kind == Function && e.function.byKprobe:
		programs = []program{{name: bpfProgProbeFunction, target: e.function.symbol}}
	case e.Kind == Function:
		programs = []program{{name: bpfProgEnterFunction, target: e.function.symbol}}
	case e.Kind == Allocs:
		programs = slices.Clone(k.allocPrograms)
	case e.Kind == Pages:
		programs = programsNamed(bpfProgAllocatePages)
	}
	for i := range programs {
		programs[i].event = index
	}
	return programs
}

func isEntry(systemCall Event) bool {
	return strings.HasPrefix(systemCall.tracepoint.Name, "sys_enter_")
}

// setEvents tells the programs how to sample each event.
func (k *kernelSetup) setEvents(config *Config) {
	for i, e := range config.Events {
		k.events[i] = bpfEventSetting{Period: config.Period, Budget: config.budget(), Function: e.function.address, IsPaced: e.Kind >= PacedCounter}
		k.settings.TracesEvents = k.settings.TracesEvents || e.Kind >= PacedCounter
		k.settings.SamplesInNmi = k.settings.SamplesInNmi || e.IsHardware()
		if number := e.tracepoint.Syscall; e.Kind == SystemCall && number < len(k.syscalls.Entries) {
			table := &k.syscalls.Exits
			if isEntry(e) {
				table = &k.syscalls.Entries
			}
			table[number] = uint8(i + 1)
		}
	}
}

// findAllocators chooses a program for each tracepoint of the slab allocator, by the arguments that it has in this kernel.
func (k *kernelSetup) findAllocators(kernel *btf.Spec) error {
	const bytesGiven = 3
	for _, tracepoint := range []string{"kmalloc", "kmalloc_node", "kmem_cache_alloc", "kmem_cache_alloc_node"} {
		arguments, f := inspect.TracepointArguments(kernel, tracepoint), &inspect.Fields{Kernel: kernel}
		switch cache := f.Argument(tracepoint, "kmem_cache"); {
		case arguments == nil && strings.HasSuffix(tracepoint, "_node"):
		case f.Missing == nil && cache == 2 && tracepoint != "kmalloc" && tracepoint != "kmalloc_node":
			k.allocPrograms = append(k.allocPrograms, program{name: bpfProgAllocateFromCache, target: tracepoint})
		case f.Missing != nil && len(arguments) > bytesGiven && arguments[bytesGiven].Type.TypeName() == "size_t":
			k.allocPrograms = append(k.allocPrograms, program{name: bpfProgAllocateBytes, target: tracepoint})
		default:
			return fmt.Errorf("-e allocs cannot read this kernel's tracepoint %s; it needs Linux 5.10 to 5.19, or 6.1 or later, or use -e kmem:%[1]s", tracepoint)
		}
	}
	return nil
}

// findSlabs lets the programs go from an address to its cache.
func (k *kernelSetup) findSlabs(kernel *btf.Spec, memory *inspect.Memory) error {
	f, layout := &inspect.Fields{Kernel: kernel}, &k.layout
	cache := func(path string) uint32 { return f.Offset("kmem_cache", path) }
	layout.CacheName, layout.CacheSize, layout.CacheObjectSize = cache("name"), cache("size"), cache("object_size")
	layout.CacheUsers, layout.CacheLeftPad = cache("refcount"), cache("red_left_pad")
	if f.Missing != nil {
		return f.Missing
	}
	found, err := inspect.FindSlabMap(kernel, memory, k.settings.AddressMask)
	k.slabs = bpfSlabMap{Start: found.Start, Size: found.Size, FirstPage: found.FirstPage, PageStructSize: found.PageStructSize, CacheOfCaches: found.CacheOfCaches}
	layout.PageHead, layout.SlabCache = found.Head, found.Cache
	return err
}

// labelCache saves making the same labels again for each sample.
type labelCache[K comparable] map[K]schema.Labels

func (c labelCache[K]) of(key K, build func() schema.Labels) schema.Labels {
	const mostKept = 4096
	labels, known := c[key]
	if !known {
		if len(c) == mostKept {
			clear(c)
		}
		labels = build()
		c[key] = labels
	}
	return labels
}
