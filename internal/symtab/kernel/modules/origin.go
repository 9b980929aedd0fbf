package modules

import (
	"slices"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/symtab/kernel/srcindex"
)

// Origin is where a function comes from in the source tree. What is unknown is "".
type Origin struct {
	File      string // that it was compiled from
	Subsystem string // up to two leading folders of that file
	Helper    bool   // it is in lib or arch/*/lib, so its time is its caller's subsystem's
}

// OriginOf describes a file of the source tree.
func OriginOf(file string) Origin {
	subsystem, helper := schema.SubsystemOf(file)
	return Origin{File: file, Subsystem: subsystem, Helper: helper}
}

// LoadableModule places the functions of one loadable module.
type LoadableModule struct {
	index    *srcindex.Index
	objects  []srcindex.Object
	fallback Origin // for a function that the index cannot place
}

// FindLoadable looks a loadable module up by name. One from outside the tree, or newer than the index, is its own subsystem.
func FindLoadable(index *srcindex.Index, name string, outOfTree bool) *LoadableModule {
	m := &LoadableModule{index: index, fallback: Origin{Subsystem: name}}
	if !outOfTree {
		m.objects = index.FindModule(name)
	}
	// Of a module that has moved, take the newest place.
	var newest srcindex.ReleaseSet
	for _, object := range m.objects {
		if releases := index.Licensed(object); releases > newest {
			newest, m.fallback = releases, OriginOf(index.ObjectPath(object))
			m.fallback.File = ""
		}
	}
	return m
}

// Origin returns where one of the module's functions comes from.
func (m *LoadableModule) Origin(function string) Origin {
	var best srcindex.Definition
	ambiguous := false
	for _, d := range m.index.AppendDefinitions(nil, function) {
		if !m.holds(d) {
			continue
		}
		ambiguous = ambiguous || d.Releases&best.Releases != 0
		if d.Releases > best.Releases {
			best = d
		}
	}
	if best.File == 0 || ambiguous {
		return m.fallback
	}
	return OriginOf(m.index.Path(best.File))
}

func (m *LoadableModule) holds(d srcindex.Definition) bool {
	for release := range srcindex.MaxReleases {
		objects, _ := m.index.Objects(d.File, release)
		if d.Releases.Has(release) && slices.ContainsFunc(objects, func(o srcindex.Object) bool { return slices.Contains(m.objects, o) }) {
			return true
		}
	}
	return false
}

// Describe returns what the source says that a module is, or "" if that is unknown or modules of that name differ.
func Describe(index *srcindex.Index, name string) (description string) {
	for _, object := range index.FindModule(name) {
		if about := index.Description(object); description == "" {
			description = about
		} else if about != "" && about != description {
			return ""
		}
	}
	return description
}
