package resolve

import (
	"github.com/kprof/kprof/internal/base/warning"
	"github.com/kprof/kprof/internal/pprofout"
)

// runtimeCode makes the Locations of one runtime, such as Python. They are known by name and not by address,
// so all processes share them, and code that is compiled again or freed leaves nothing stale behind.
type runtimeCode struct {
	locations *locations
	mapping   *pprofout.Mapping
	known     map[pprofout.Line]*Location
	// said is the warnings that belong in every window with a frame of this runtime.
	said warning.Set
}

// newRuntimeCode takes the name of the runtime's mapping, such as schema.MappingPython.
func newRuntimeCode(all *locations, mapping string) *runtimeCode {
	return &runtimeCode{locations: all, mapping: anywhereInUserSpace(mapping), known: map[pprofout.Line]*Location{}}
}

// at returns the Location of a line of a function. Only the function's name is required.
func (c *runtimeCode) at(function, file string, line, startLine int) *Location {
	place := pprofout.Line{Name: function, SystemName: function, File: file, Line: line, StartLine: startLine}
	if c.known[place] == nil {
		if len(c.known) == maxCached {
			clear(c.known)
		}
		// The frame is final from the start, so the Namer has nothing to ask.
		frame := &pprofout.Frame{Mapping: c.mapping, Lines: []pprofout.Line{place}}
		c.known[place] = c.locations.add(Location{Kind: Runtime, mapping: c.mapping, symbolizer: c, frame: frame})
	}
	return c.known[place]
}

func (*runtimeCode) symbolize(*Namer, []*Location) bool { return true }

func (c *runtimeCode) warnings() *warning.Set { return &c.said }
