package kernel

import (
	"encoding/binary"
	"errors"
	"iter"
	"slices"
	"sort"

	"github.com/kprof/kprof/internal/base/bootcache"
	"github.com/kprof/kprof/internal/objfile/cursor"
	"github.com/kprof/kprof/internal/symtab/kernel/kallsyms"
	"github.com/kprof/kprof/internal/symtab/kernel/modules"
)

// A lookup reads one chunk of this many functions, which is about 2 kB.
const chunkLength = 64

// snapshot is a kernel's functions and their origins in a file of the cache. Only its index is in memory.
// The build of kprof that wrote a file is the only one that reads it, so the format has no version.
type snapshot struct {
	read func(bootcache.Part) ([]byte, error)
	warn func(format string, args ...any)

	text     kallsyms.Range
	anchor   string
	source   modules.Source
	builtins modules.Map
	image    []chunk // in address order
	modules  []savedModule
}

// chunk is a run of functions, and the addresses that they span.
type chunk struct {
	kallsyms.Range
	part bootcache.Part
}

// savedModule is a loadable module, all of whose functions are in one chunk.
type savedModule struct {
	chunk
	names []string
}

// savedFunction is a function as it lies in a chunk. Its texts are not copied until they are needed.
type savedFunction struct {
	from, addr, end, size, kind uint64
	name, file, subsystem       []byte
	helper                      bool
}

// encoder appends what a cursor reads.
type encoder []byte

func (e *encoder) numbers(values ...uint64) {
	for _, value := range values {
		*e = binary.AppendUvarint(*e, value)
	}
}

func (e *encoder) texts(values ...string) {
	for _, value := range values {
		*e = append(append(*e, value...), 0)
	}
}

func (e *encoder) list(values []string) {
	e.numbers(uint64(len(values)))
	e.texts(values...)
}

// readCount reads how many items follow. Each takes at least a byte.
func readCount(c *cursor.Cursor) uint64 {
	count := c.ULEB()
	if count > uint64(len(c.Data)) {
		c.Fail(cursor.ErrCutShort)
		return 0
	}
	return count
}

func readList(c *cursor.Cursor) (values []string) {
	for range readCount(c) {
		values = append(values, string(c.Text()))
	}
	return values
}

// writeSnapshot stores the chunks with add, and returns the index.
func (k *Table) writeSnapshot(add func([]byte) bootcache.Part) []byte {
	var index, body encoder
	addChunk := func(functions kallsyms.Table) {
		body = body[:0]
		body.functions(functions, k.infer())
		part := add(body)
		index.numbers(functions[0].From, functions[len(functions)-1].End, part.Offset, uint64(part.Size), uint64(part.Checksum))
	}
	index.numbers(k.list.Text.Start, k.list.Text.End, uint64(k.source))
	index.texts(k.list.Anchor)
	index.numbers(uint64(len(k.builtins)))
	for _, span := range k.builtins {
		index.numbers(span.Start, span.End)
		index.list(span.Modules)
	}
	index.numbers(uint64(len(k.image)+chunkLength-1) / chunkLength)
	for functions := range slices.Chunk(k.image, chunkLength) {
		addChunk(functions)
	}
	index.numbers(uint64(len(k.loaded.modules)))
	for _, module := range k.loaded.modules {
		addChunk(module.functions)
		index.list(module.names)
	}
	return index
}

// readSnapshot decodes what writeSnapshot returned. The chunks are fetched later, with read.
func readSnapshot(index []byte, read func(bootcache.Part) ([]byte, error), warn func(string, ...any)) (*snapshot, error) {
	c := &cursor.Cursor{Data: index}
	readRange := func() kallsyms.Range { return kallsyms.Range{Start: c.ULEB(), End: c.ULEB()} }
	readChunk := func() chunk {
		return chunk{readRange(), bootcache.Part{Offset: c.ULEB(), Size: uint32(c.ULEB()), Checksum: uint32(c.ULEB())}}
	}
	s := &snapshot{read: read, warn: warn, text: readRange(), source: modules.Source(c.ULEB()), anchor: string(c.Text())}
	for range readCount(c) {
		s.builtins = append(s.builtins, modules.Span{Range: readRange(), Modules: readList(c)})
	}
	for range readCount(c) {
		s.image = append(s.image, readChunk())
	}
	for range readCount(c) {
		s.modules = append(s.modules, savedModule{readChunk(), readList(c)})
	}
	if slices.ContainsFunc(s.modules, func(m savedModule) bool { return len(m.names) == 0 }) {
		c.Fail(errors.New("a module has no name"))
	}
	return s, c.Err
}

// What follows a function's name says how its origin differs from that of the function before it.
const (
	sameOrigin = iota
	newOrigin
	newHelperOrigin
)

// functions appends a chunk. Each address is given as its distance from the one before.
func (e *encoder) functions(functions kallsyms.Table, inference *modules.Inference) {
	var previous modules.Origin
	end := functions[0].From
	for _, f := range functions {
		e.numbers(f.From-end, f.Addr-f.From, f.End-f.Addr, uint64(f.Size), uint64(f.Type))
		e.texts(f.Name)
		origin := inference.Origin(f.Addr)
		switch {
		case origin == previous:
			e.numbers(sameOrigin)
		case origin.Helper:
			e.numbers(newHelperOrigin)
			e.texts(origin.File, origin.Subsystem)
		default:
			e.numbers(newOrigin)
			e.texts(origin.File, origin.Subsystem)
		}
		previous, end = origin, f.End
	}
}

func (s *snapshot) functions(of chunk) iter.Seq[*savedFunction] {
	return func(yield func(*savedFunction) bool) {
		data, err := s.read(of.part)
		if err != nil {
			s.warn("some kernel frames have no names: %v", err)
		}
		f := savedFunction{end: of.Start}
		for c := (cursor.Cursor{Data: data}); len(c.Data) > 0; {
			f.from = f.end + c.ULEB()
			f.addr = f.from + c.ULEB()
			f.end = f.addr + c.ULEB()
			f.size, f.kind, f.name = c.ULEB(), c.ULEB(), c.Text()
			if change := c.ULEB(); change != sameOrigin {
				f.file, f.subsystem, f.helper = c.Text(), c.Text(), change == newHelperOrigin
			}
			if !yield(&f) {
				return
			}
		}
	}
}

func (f *savedFunction) function() kallsyms.Function {
	return kallsyms.Function{Symbol: &kallsyms.Symbol{Name: string(f.name), Addr: f.addr, Size: uint32(f.size), Type: byte(f.kind)}, From: f.from, End: f.end}
}

// find returns the function of the image that holds an address, or nil.
func (s *snapshot) find(addr uint64) (*kallsyms.Function, modules.Origin) {
	i := sort.Search(len(s.image), func(i int) bool { return s.image[i].End > addr })
	if i == len(s.image) || addr < s.image[i].Start {
		return nil, modules.Origin{}
	}
	for f := range s.functions(s.image[i]) {
		if f.from <= addr && addr < f.end {
			return new(f.function()), modules.Origin{File: string(f.file), Subsystem: string(f.subsystem), Helper: f.helper}
		}
	}
	return nil, modules.Origin{}
}

func (s *snapshot) table(of chunk) (functions kallsyms.Table) {
	for f := range s.functions(of) {
		functions = append(functions, f.function())
	}
	return functions
}
