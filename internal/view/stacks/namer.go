package stacks

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"path"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/schema"
)

// namer turns the locations and labels of one profile into frames and Labels.
type namer struct {
	builder *Builder
	extents map[string][]schema.Function // by system name, which need not be unique
	// The frames of a location are cached twice, because they have a call site only when the location is a caller.
	leaves, callers map[*profile.Location][]*Frame
	program         string                                         // the process of samples that name none
	addresses       map[*profile.Location]string                   // of leaves; nil unless they are kept
	tag             func(*profile.Sample, []*profile.Location) int // nil with no Tagger
	seeds           [2]maphash.Seed                                // of a digest
	ids             []byte                                         // scratch space for pathOf
	pythonFrames
}

func newNamer(b *Builder, p *profile.Profile, notes *schema.Notes) *namer {
	n := &namer{
		builder: b, extents: make(map[string][]schema.Function, len(notes.Functions)), program: Unknown,
		seeds:  [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()},
		leaves: map[*profile.Location][]*Frame{}, callers: make(map[*profile.Location][]*Frame, len(p.Location)),
	}
	if b.Keep != nil && b.Keep(string(ByAddress)) {
		n.addresses = map[*profile.Location]string{}
	}
	n.findPython(p)
	if b.Tagger != nil {
		n.tag = b.Tagger(p)
	}
	for _, extent := range notes.Functions {
		n.extents[extent.SystemName] = append(n.extents[extent.SystemName], extent)
	}
	// Another tool's profile is of one program, whose mapping comes first.
	isForeign := notes.Value(schema.KeyFormat) == ""
	if isForeign && len(p.Mapping) > 0 {
		n.program = cmp.Or(homeOf(p.Mapping[0]).Binary, Unknown)
	}
	return n
}

// digest identifies a list of locations. It has 128 bits, so that no two lists share one.
type digest [2]uint64

// pathOf returns the call path of some locations.
func (n *namer) pathOf(locations []*profile.Location) *callPath {
	b := n.builder
	n.ids = n.ids[:0]
	for _, location := range locations[:min(len(locations), MaxDepth+1)] {
		n.ids = binary.LittleEndian.AppendUint64(n.ids, location.ID)
	}
	key := digest{maphash.Bytes(n.seeds[0], n.ids), maphash.Bytes(n.seeds[1], n.ids)}
	if b.pathsOfLocations[key] == nil {
		b.path = n.appendFrames(b.path[:0], locations)
		b.pathsOfLocations[key] = b.pathOf(b.path)
	}
	return b.pathsOfLocations[key]
}

// appendFrames appends at least one frame to an empty slice.
func (n *namer) appendFrames(frames []*Frame, locations []*profile.Location) []*Frame {
	for i, location := range locations {
		known := n.callers
		if i == 0 {
			known = n.leaves
		}
		named, ok := known[location]
		if !ok {
			named = n.name(location, i > 0)
			known[location] = named
		}
		frames = append(frames, named...)
		if len(frames) > MaxDepth {
			return append(frames[:MaxDepth-1], n.marker(schema.Truncated))
		}
	}
	if len(frames) == 0 {
		return append(frames, n.marker(Unknown))
	}
	return frames
}

func (n *namer) marker(name string) *Frame {
	return n.builder.intern(Frame{Function: Function{Name: name}})
}

func (n *namer) name(location *profile.Location, isCaller bool) []*Frame {
	home := homeOf(location.Mapping)
	if len(location.Line) == 0 {
		home.Name = fmt.Sprintf("%#x", location.Address)
		if home.Binary != "" && location.Address >= location.Mapping.Start {
			home.Name = fmt.Sprintf("%s+%#x", home.Binary, location.Address-location.Mapping.Start+location.Mapping.Offset)
		}
		return []*Frame{n.builder.intern(Frame{Function: home})}
	}
	frames := make([]*Frame, len(location.Line))
	for i, line := range location.Line {
		function := cmp.Or(line.Function, &profile.Function{})
		frame := Frame{Function: home, File: clean(function.Filename), Line: line.Line, Inlined: i < len(frames)-1}
		frame.Name = clean(cmp.Or(function.Name, function.SystemName, Unknown))
		if frame.Name == schema.Truncated || location.Mapping == nil && schema.IsHandOver(frame.Name) {
			frame.Function = Function{Name: frame.Name}
		}
		if n.builder.OnlyFunctions {
			frame.Line = 0
		} else if !frame.Inlined && isCaller {
			frame.CallSite = n.callSite(frame.Function, function.SystemName, location.Address)
		}
		if !frame.Inlined && frame.InKernel() {
			frame.Subsystem = subsystemOf(frame.File)
		}
		frames[i] = n.builder.intern(frame)
	}
	return frames
}

func homeOf(mapping *profile.Mapping) Function {
	switch {
	case mapping == nil || mapping.File == "" && mapping.Start < schema.KernelSpace:
		return Function{Module: schema.ModuleUser}
	case mapping.Start < schema.KernelSpace:
		return Function{Module: schema.ModuleUser, Binary: clean(path.Base(mapping.File))}
	}
	return Function{Module: clean(cmp.Or(schema.ModuleLabel(schema.MappingModules(mapping.File)), schema.ModuleCore))}
}

// subsystemOf returns the subsystem of a kernel source file. It returns "" for a path outside the source tree,
// and for a header or a helper, whose time belongs to the subsystem that calls it.
func subsystemOf(file string) string {
	if file == "" || path.IsAbs(file) || strings.HasSuffix(file, ".h") {
		return ""
	}
	if subsystem, helper := schema.SubsystemOf(path.Clean(file)); !helper {
		return subsystem
	}
	return ""
}

// address spells a leaf's address as symbol+0xOFF/0xSIZE, or as a number if its function's extent is unknown.
func (n *namer) address(location *profile.Location) string {
	if _, known := n.addresses[location]; !known {
		var place string
		if frames := n.leaves[location]; len(location.Line) > 0 && location.Line[len(frames)-1].Function != nil {
			place = n.callSite(frames[len(frames)-1].Function, location.Line[len(frames)-1].Function.SystemName, location.Address)
		}
		n.addresses[location] = cmp.Or(place, fmt.Sprintf("%#x", location.Address))
	}
	return n.addresses[location]
}

// callSite returns symbol+0xOFF/0xSIZE for a return address, or "" unless exactly one function of that name holds it.
func (n *namer) callSite(function Function, systemName string, address uint64) string {
	var found schema.Function
	for _, extent := range n.extents[systemName] {
		if address < extent.Start || address-extent.Start > extent.Size || extent == found {
			continue
		}
		if found.Size != 0 {
			return ""
		}
		found = extent
	}
	if found.Size == 0 {
		return ""
	}
	// Kernel code keeps its raw symbol, with any .cold or .isra.0, because faddr2line needs it.
	// User code keeps such a suffix too, but is never shown by its mangled name.
	name := function.Name
	if function.InKernel() || strings.HasPrefix(systemName, name+".") {
		name = clean(systemName)
	}
	return fmt.Sprintf("%s+%#x/%#x", name, address-found.Start, found.Size)
}
