package folded

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/symtab"
	"github.com/kprof/kprof/internal/symtab/kernel/byname"
)

// frame is a location, with what the rule of who is charged needs to know of it.
type frame struct {
	frameKey
	location *profile.Location
	code     schema.Code
}

// Code is part of schema.Frame.
func (f *frame) Code() schema.Code { return f.code }

// namer fills in a profile's locations, functions and mappings.
type namer struct {
	*parser
	profile  *profile.Profile
	notes    *schema.Notes
	mappings map[mappingKey]*profile.Mapping
	places   map[string]byname.Place // of kernel functions
	kinds    map[string]string       // of the modules that have frames
}

type mappingKey struct {
	file     string
	inKernel bool
}

// symbolOf returns the name of a kernel function without the offset that some tools add.
func symbolOf(w *word) string { return patterns().offset.ReplaceAllString(w.name, "") }

// place looks the kernel's functions up by name, and says so in the notes.
func (n *namer) place(frames []*frame, open func() (*byname.Finder, error)) (*byname.Finder, error) {
	names := map[string]bool{}
	for _, f := range frames {
		if f.inKernel && f.host == 0 {
			names[symbolOf(&n.words[f.word])] = true
		}
	}
	if len(names) == 0 || open == nil {
		return nil, nil //nolint:nilnil // nothing needs a Finder
	}
	finder, err := open()
	if finder == nil {
		return nil, err
	}
	n.places = finder.Find(slices.Collect(maps.Keys(names)))
	if !n.namesModules {
		n.notes.Metadata = append(n.notes.Metadata, schema.Property{Key: schema.KeyModuleSource, Value: "by name, from " + finder.Source()})
	}
	return finder, nil
}

// remark says how far the modules can be trusted, or returns "".
func (n *namer) remark() string {
	var ambiguous []string
	for name, place := range n.places {
		if place.Ambiguous {
			ambiguous = append(ambiguous, name)
		}
	}
	if n.namesModules || len(ambiguous) == 0 {
		return ""
	}
	return fmt.Sprintf("Kernel functions whose names several modules have are left to vmlinux or their callers: %d of %d, such as %s.",
		len(ambiguous), len(n.places), slices.Min(ambiguous))
}

func (n *namer) name(f *frame) {
	w := &n.words[f.word]
	function := &profile.Function{ID: uint64(len(n.profile.Function) + 1), Name: w.name, SystemName: w.name, Filename: w.file}
	f.location = &profile.Location{ID: function.ID, Line: []profile.Line{{Function: function, Line: w.line}}}
	switch {
	case w.role == roleMarker || w.role == roleLink:
	case f.inKernel:
		place := n.placeOf(f)
		function.SystemName, function.Filename = symbolOf(w), place.File
		function.Name = symtab.FunctionName(function.SystemName)
		f.code = schema.Code{Module: schema.ModuleCore, Kind: schema.KindCore, Subsystem: place.Subsystem, Helper: place.Helper || place.Subsystem == ""}
		file := schema.CoreMapping
		if place.Module != "" {
			f.code.Module, f.code.Kind, file = place.Module, place.Kind, schema.ModuleMapping(strings.Split(place.Module, ":"))
			n.kinds[place.Module] = cmp.Or(n.kinds[place.Module], place.Kind)
		}
		f.location.Mapping = n.mapping(file, true)
	default:
		f.code = schema.Code{Module: schema.ModuleUser, Kind: schema.KindUser}
		f.location.Mapping = n.mapping(binaryOf(w), false)
	}
	for _, s := range []*string{&function.Name, &function.SystemName, &function.Filename} {
		*s = text.Printable(*s)
	}
	f.code.Function = function.Name
	n.profile.Function, n.profile.Location = append(n.profile.Function, function), append(n.profile.Location, f.location)
}

// placeOf believes a module that the file names. An inlined call is in the module of its host.
func (n *namer) placeOf(f *frame) byname.Place {
	w := &n.words[f.word]
	if f.host != 0 {
		w = &n.words[f.host-1]
	}
	place, named := n.places[symbolOf(w)], w.home
	if named == schema.ModuleCore {
		named = ""
	}
	if (n.namesModules || w.home != "") && place.Module != named {
		place = byname.Place{Module: named}
	}
	if place.Module == schema.ModuleBPF || place.Module == schema.ModuleGuest {
		place.Kind = place.Module
	}
	if f.host != 0 {
		place.File = ""
	}
	return place
}

func binaryOf(w *word) string {
	switch {
	case w.file != "":
		return schema.MappingPython
	case w.mark == 'j' || w.mark == '0' || w.mark == '1':
		return schema.MappingGenerated
	}
	return w.home
}

// mapping has the whole of the kernel's or the user's space, since no frame has an address.
func (n *namer) mapping(file string, inKernel bool) *profile.Mapping {
	key := mappingKey{file, inKernel}
	if n.mappings[key] == nil {
		m := &profile.Mapping{ID: uint64(len(n.mappings) + 1), File: text.Printable(file), Limit: schema.KernelSpace, HasFunctions: true}
		if inKernel {
			m.Start, m.Limit, m.Offset = schema.KernelSpace, math.MaxUint64, schema.KernelSpace
		}
		n.mappings[key], n.profile.Mapping = m, append(n.profile.Mapping, m)
	}
	return n.mappings[key]
}

// describeModules gives the notes each module that has frames. The finder may be nil.
func (n *namer) describeModules(finder *byname.Finder) {
	for _, label := range slices.Sorted(maps.Keys(n.kinds)) {
		for name := range strings.SplitSeq(label, ":") {
			module := schema.Module{Name: name, Kind: n.kinds[label]}
			if finder != nil {
				module.Description = finder.Describe(name)
			}
			n.notes.Modules = append(n.notes.Modules, module)
		}
	}
}
