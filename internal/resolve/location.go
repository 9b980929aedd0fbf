package resolve

import (
	"github.com/kprof/kprof/internal/base/warning"
	"github.com/kprof/kprof/internal/pprofout"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/symtab/kernel"
	"github.com/kprof/kprof/internal/unwind"
)

// Kind says what sort of code a Location is in.
type Kind uint8

// The kinds of Location. Each has a symbolizer of its own.
const (
	// Marker is no code, but says something of the stack, as [truncated] does.
	Marker Kind = iota
	// Kernel is the kernel, a module or a BPF program.
	Kernel
	// Native is a program or a library.
	Native
	// Generated is code that a process made at run time.
	Generated
	// Runtime is a function of a language such as Python or Java, named from the memory of its runtime.
	Runtime
)

// Location is one place in code, however many samples and processes reach it. It never changes, so goroutines may share it.
type Location struct {
	Kind Kind
	// ID differs between the Locations of one Resolver.
	ID uint64

	address uint64
	// instruction lies inside the instruction that the frame is at, which a return address does not.
	instruction uint64
	mapping     *pprofout.Mapping
	symbolizer  symbolizer
	kernel      *kernel.Symbol // for the kind Kernel, as it was when sampled
	generated   *generatedAt   // for the kind Generated

	// frame is the one exception: it belongs to the Namer, and holds what the symbolizer last said.
	frame *pprofout.Frame
}

// A symbolizer names the locations of one piece of code: the kernel, a binary, one process's generated code.
type symbolizer interface {
	// symbolize sets the frame of each location. They come in address order, on the Namer's goroutine.
	// It returns false if the names may be different in the next window.
	symbolize(n *Namer, locations []*Location) (final bool)
	// warnings returns those that belong in every window with a frame of this code, or nil.
	warnings() *warning.Set
}

// fixedName is the symbolizer of a location of which nothing more will be known.
type fixedName struct {
	name string
	why  *warning.Set
}

func (f fixedName) warnings() *warning.Set { return f.why }

func (f fixedName) symbolize(_ *Namer, locations []*Location) bool {
	for _, l := range locations {
		l.frame = &pprofout.Frame{Address: l.address, Mapping: l.mapping, Lines: []pprofout.Line{{Name: f.name, SystemName: f.name}}}
	}
	return true
}

// locations makes Locations.
type locations struct {
	lastID             uint64
	truncated, unknown *Location
}

const unknownName = "[unknown]"

func newLocations() *locations {
	all := new(locations)
	all.truncated, all.unknown = all.named(Marker, schema.Truncated, 0, nil), all.named(Marker, unknownName, 0, nil)
	return all
}

func (all *locations) add(l Location) *Location {
	all.lastID++
	l.ID = all.lastID
	return &l
}

func (all *locations) named(kind Kind, name string, address uint64, mapping *pprofout.Mapping) *Location {
	return all.add(Location{Kind: kind, address: address, mapping: mapping, symbolizer: fixedName{name: name}})
}

// A cache is emptied at this size. Traces keep the Locations that they use.
const maxCached = 256 << 10

// frameCache is keyed by frame, since a leaf and a return at one address are in different instructions.
type frameCache[T any] map[uint64]T

// cacheKey uses the second highest bit, which in an address of code always equals the highest.
func cacheKey(frame unwind.Frame) uint64 {
	if frame.IsReturn {
		return frame.Address ^ 1<<62
	}
	return frame.Address
}

func (c frameCache[T]) put(frame unwind.Frame, value T) T {
	if len(c) == maxCached {
		clear(c)
	}
	c[cacheKey(frame)] = value
	return value
}
