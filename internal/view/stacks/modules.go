package stacks

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kprof/kprof/internal/schema"
)

// Owns reports whether code with a module label belongs to a module. The label of shared code names several, as in a:b.
func Owns(module, label string) bool {
	for member := range strings.SplitSeq(label, ":") {
		if member == module {
			return true
		}
	}
	return module == label
}

// AnyOwns reports whether code with a module label belongs to one of the modules.
func AnyOwns(modules []string, label string) bool {
	return slices.ContainsFunc(modules, func(module string) bool { return Owns(module, label) })
}

// Entry returns the index of the outermost frame in a module, short of an interrupt entry, or -1.
func (s *Stack) Entry(module string) int {
	for i := s.Running - 1; i >= 0; i-- {
		if Owns(module, s.Frames[i].Module) {
			return i
		}
	}
	return -1
}

// modulesOf lists each module, shared code and member of shared code that a stack passes through, once.
func modulesOf(charged string, running []*Frame) []string {
	modules := []string{charged}
	add := func(module string) {
		if module != "" && !slices.Contains(modules, module) {
			modules = append(modules, module)
		}
	}
	for _, frame := range running {
		add(frame.Module)
	}
	for _, label := range modules {
		for member := range strings.SplitSeq(label, ":") {
			add(member)
		}
	}
	return modules
}

// Through returns the stacks that pass through any of the modules, which may be none.
func (s *Set) Through(modules ...string) *Set {
	var names []string
	for _, module := range modules {
		// The kernel spells a module with _ where its file has -.
		if _, known := s.Modules[module]; !known {
			module = clean(strings.ReplaceAll(module, "-", "_"))
		}
		if !slices.Contains(names, module) {
			names = append(names, module)
		}
	}
	filtered := s.Filter(func(stack *Stack) bool {
		return slices.ContainsFunc(names, func(module string) bool { return slices.Contains(stack.modules, module) })
	})
	filtered.Module, filtered.Filtered.Modules = "", names
	if len(names) == 1 {
		filtered.Module = names[0]
	}
	return filtered
}

// Filter returns the stacks that keep accepts.
func (s *Set) Filter(keep func(*Stack) bool) *Set {
	filtered := *s
	filtered.Stacks, filtered.Total = nil, Weight{}
	for _, stack := range s.Stacks {
		if keep(stack) {
			filtered.Stacks = append(filtered.Stacks, stack)
			filtered.Total.Add(stack.Weight)
		}
	}
	return &filtered
}

// NoSuchModule is the error for a module that no stack of these sets passes through.
func NoSuchModule(module string, sets ...*Set) error {
	present := map[string]bool{}
	for _, set := range sets {
		for _, stack := range set.Stacks {
			for _, name := range stack.modules {
				present[name] = true
			}
		}
	}
	if len(present) == 0 {
		return fmt.Errorf("no stack passes through the module %s: the profile is empty", module)
	}
	return fmt.Errorf("no stack passes through the module %s; the modules present are %s",
		module, strings.Join(slices.Sorted(maps.Keys(present)), ", "))
}

// learn records what a profile says of a module. Where profiles disagree, firstByName decides.
func (s *Set) learn(about schema.Module) {
	switch about.Name {
	case schema.ModuleCore:
		about.Kind = schema.KindCore
	case schema.ModuleUser:
		about.Kind = schema.KindUser
	case schema.ModuleBPF:
		about.Kind = schema.KindBPF
	case schema.ModuleGuest:
		about.Kind = schema.KindGuest
	}
	known := s.Modules[about.Name]
	known.Name = about.Name
	known.Kind = firstByName(known.Kind, about.Kind)
	known.Description = firstByName(known.Description, about.Description)
	s.Modules[about.Name] = known
}

// relateShared gives shared code the kind of its members, and the other way round, where only one is known.
func (s *Set) relateShared() {
	for _, label := range slices.Sorted(maps.Keys(s.Modules)) {
		for member := range strings.SplitSeq(label, ":") {
			s.learn(schema.Module{Name: member, Kind: cmp.Or(s.Modules[member].Kind, s.Modules[label].Kind)})
			s.learn(schema.Module{Name: label, Kind: cmp.Or(s.Modules[label].Kind, s.Modules[member].Kind)})
		}
	}
}
