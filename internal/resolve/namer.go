package resolve

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/kprof/kprof/internal/base/warning"
	"github.com/kprof/kprof/internal/objfile/debugfile"
	"github.com/kprof/kprof/internal/pprofout"
	"github.com/kprof/kprof/internal/symtab"
	"github.com/kprof/kprof/internal/symtab/user"
)

// A binary's symbols and DWARF are dropped when no new address has needed them for this long.
const symbolsIdleTime = 30 * time.Second

// Namer gives Locations their names and lines, each once. It is for one goroutine at a time, which need not be the Resolver's.
type Namer struct {
	finder  debugfile.Finder
	noLines bool
	log     *warning.Log
	loaded  map[*binary]*loadedSymbols
	// passing is the locations whose names held only for the last call of Name.
	passing []*Location

	// These last for one call of Name.
	warn          warning.Func
	last          bool
	functionNames map[string]string
}

type loadedSymbols struct {
	*user.Binary
	finder debugfile.Finder
	usedAt time.Time
}

// NewNamer returns a Namer for the Locations of a Resolver with the same Config.
func NewNamer(config Config) *Namer {
	return &Namer{finder: config.Finder, noLines: config.NoLines, log: config.Log, loaded: map[*binary]*loadedSymbols{}}
}

// Name returns the frames of some stacks, and the warnings about the code that they are in.
// It keeps symbols for later calls, unless this is the last.
func (n *Namer) Name(stacks [][]*Location, last bool) ([][]*pprofout.Frame, []*warning.Set) {
	ofThisCall := new(warning.Set)
	n.warn, n.last, n.functionNames = n.log.Into(ofThisCall), last, map[string]string{}
	for _, l := range n.passing {
		l.frame = nil
	}
	n.passing = nil

	unnamed, warnings := map[symbolizer][]*Location{}, map[*warning.Set]bool{ofThisCall: true}
	queued := new(pprofout.Frame)
	for _, stack := range stacks {
		for _, l := range stack {
			if l.frame == nil {
				l.frame, unnamed[l.symbolizer] = queued, append(unnamed[l.symbolizer], l)
			}
			if set := l.symbolizer.warnings(); set != nil {
				warnings[set] = true
			}
		}
	}
	// The pages that unwinding has read would otherwise stay resident beside those of each file's symbols.
	for s := range unnamed {
		if b, ok := s.(*binary); ok {
			b.file.Evict()
		}
	}
	for s, locations := range unnamed {
		slices.SortFunc(locations, func(a, b *Location) int { return cmp.Compare(a.instruction, b.instruction) })
		if !s.symbolize(n, locations) {
			n.passing = append(n.passing, locations...)
		}
	}
	maps.DeleteFunc(n.loaded, func(_ *binary, symbols *loadedSymbols) bool { return time.Since(symbols.usedAt) > symbolsIdleTime })
	n.functionNames = nil

	frames := make([][]*pprofout.Frame, len(stacks))
	for i, stack := range stacks {
		frames[i] = make([]*pprofout.Frame, len(stack))
		for j, l := range stack {
			frames[i][j] = l.frame
		}
	}
	return frames, slices.Collect(maps.Keys(warnings))
}

// setFrame names a location after a symbol.
func (n *Namer) setFrame(l *Location, symbol symtab.Symbol) {
	l.frame = &pprofout.Frame{Address: l.address, Mapping: l.mapping, Start: symbol.Start, Size: symbol.Size}
	lines := symbol.Lines
	if len(lines) == 0 {
		lines = make([]symtab.Line, 1)
	}
	for i, line := range lines {
		if i == len(lines)-1 {
			line.Function = symbol.Name // the symbol tells a function's parts and clones apart
		} else if line.Function == "" {
			continue
		}
		name := line.Function
		if !symbol.Verbatim {
			name = n.functionName(name)
		}
		l.frame.Lines = append(l.frame.Lines, pprofout.Line{Name: name, SystemName: line.Function, File: line.File, Line: line.Line, StartLine: line.StartLine})
	}
}

// functionName demangles each symbol once.
func (n *Namer) functionName(raw string) string {
	name, known := n.functionNames[raw]
	if !known {
		name = symtab.FunctionName(raw)
		n.functionNames[raw] = name
	}
	return name
}
