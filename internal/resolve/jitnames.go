package resolve

import (
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/kprof/kprof/internal/base/warning"
	"github.com/kprof/kprof/internal/pprofout"
	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/symtab"
	"github.com/kprof/kprof/internal/symtab/user"
)

// jitDump is a process's jitdump, or why it could not be opened. The garbage collector closes the file.
type jitDump struct {
	path  string
	file  *os.File
	err   error
	clock event.Clock
}

// jitNames is what has been read of a process's JIT map and jitdump in earlier windows.
type jitNames struct {
	mapIndex  *user.JITIndex
	dumpIndex user.JITDump
}

func (*generatedCode) warnings() *warning.Set { return nil }

// symbolize never gives final names, since the runtime may put other code at the same addresses.
func (code *generatedCode) symbolize(n *Namer, locations []*Location) bool {
	symbols := code.readDump(n, locations)
	if !slices.ContainsFunc(symbols, func(s symtab.Symbol) bool { return s.Name != "" }) {
		symbols = code.readMap(n, locations)
	}
	type place struct {
		address uint64
		name    string
	}
	frames := map[place]*pprofout.Frame{}
	for i, l := range locations {
		// Code with no name is one frame for its whole region, since its addresses would only scatter the samples.
		at, symbol := place{address: l.generated.region}, symtab.Symbol{Verbatim: true}
		if symbols != nil && symbols[i].Name != "" {
			at, symbol = place{l.address, symbols[i].Name}, symbols[i]
		}
		if frames[at] == nil {
			if at.name == "" {
				symbol.Name = symtab.Unnamed(schema.MappingGenerated, at.address)
			}
			n.setFrame(l, symbol)
			frames[at], l.frame.Address = l.frame, at.address
		}
		l.frame = frames[at]
	}
	return false
}

func (code *generatedCode) readDump(n *Namer, locations []*Location) []symtab.Symbol {
	dump := code.dump.Load()
	if dump == nil {
		return nil
	} else if dump.err != nil {
		n.warn("%s is not used: %v", dump.path, dump.err)
		return nil
	}
	sampled := make([]user.Sampled, len(locations))
	for i, l := range locations {
		sampled[i] = user.Sampled{Address: l.instruction, From: l.generated.from, Until: l.generated.until}
	}
	symbols, err := code.dumpIndex.Lookup(dump.file, sampled, dump.clock.Now())
	if err != nil {
		n.warn("%s: %v; some generated code has no names", dump.path, err)
	}
	if n.noLines {
		for i := range symbols {
			symbols[i].Lines = nil
		}
	}
	return symbols
}

func (code *generatedCode) readMap(n *Namer, locations []*Location) (symbols []symtab.Symbol) {
	names := code.names.Load()
	if names == nil {
		return nil
	}
	file, err := names.Open()
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			n.warn("%s is not used: %v", names.Path, err)
		}
		return nil
	}
	defer file.Close()
	addresses := make([]uint64, len(locations))
	for i, l := range locations {
		addresses[i] = l.instruction
	}
	// An index is worth its memory only if more windows follow.
	if code.mapIndex == nil && !n.last {
		code.mapIndex = new(user.JITIndex)
	}
	if code.mapIndex != nil {
		symbols, err = code.mapIndex.Lookup(file, addresses)
	} else {
		symbols, err = user.ReadJITMap(file, addresses)
	}
	if err != nil {
		n.warn("%s: %v; some generated code has no names", names.Path, err)
	}
	return symbols
}
