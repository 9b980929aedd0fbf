package stacks

import (
	"path"
	"slices"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/schema"
)

// NativeFrames is what Builder.Keep is asked about to keep the frames of Python's interpreter between those of the program.
const NativeFrames = "[native frames]"

// pythonFrames is what a namer knows of the Python in its profile.
type pythonFrames struct {
	hasPython   bool
	embedders   map[*profile.Mapping]bool  // those that hold the evaluator
	renamed     map[*profile.Mapping]bool  // those that hold what only CPython's own main calls
	interpreter map[*profile.Location]bool // the answers of inInterpreter
	arranged    []*profile.Location        // scratch space for shown
}

func inPython(location *profile.Location) bool {
	return location.Mapping != nil && location.Mapping.File == schema.MappingPython
}

// shown returns the locations of a stack as the view is to see them. The result is valid until the next call.
func (n *namer) shown(locations []*profile.Location) []*profile.Location {
	if !n.hasPython || !slices.ContainsFunc(locations, inPython) {
		return locations
	}
	n.arranged = append(n.arranged[:0], locations...)
	switch b := n.builder; {
	case n.tag != nil && (b.TagsLines == nil || !b.TagsLines()) || n.addresses != nil:
		putInstructionFirst(n.arranged)
	case b.Keep == nil || !b.Keep(NativeFrames):
		n.arranged = slices.DeleteFunc(n.arranged, n.inInterpreter)
		b.set.folded = true
	}
	return n.arranged
}

// putInstructionFirst is for views of machine code. Where the thread was in the evaluator itself, it moves that frame,
// which has the address, to the leaf's side of the Python functions that it was running.
func putInstructionFirst(locations []*profile.Location) {
	first := slices.IndexFunc(locations, func(l *profile.Location) bool { return l.Mapping != nil && l.Mapping.Start < schema.KernelSpace })
	host := first
	for host >= 0 && host < len(locations) && inPython(locations[host]) {
		host++
	}
	if host > first && host < len(locations) && locations[host].Mapping != nil {
		evaluator := locations[host]
		copy(locations[first+1:], locations[first:host])
		locations[first] = evaluator
	}
}

// inInterpreter reports whether a frame is CPython's own. In a program that has it linked in, only the names tell,
// and a function that has none is taken for CPython's.
func (n *namer) inInterpreter(location *profile.Location) bool {
	is, known := n.interpreter[location]
	if known || location.Mapping == nil || location.Mapping.Start >= schema.KernelSpace || schema.IsRuntimeMapping(location.Mapping.File) {
		return is
	}
	// The program's entry point stays, so that stacks with and without Python's frames have one root.
	file, name := path.Base(location.Mapping.File), outerName(location)
	is = (schema.IsPythonBinary(file) || n.renamed[location.Mapping]) && name != "_start" ||
		n.embedders[location.Mapping] && (strings.HasPrefix(strings.TrimPrefix(name, "_"), "Py") || strings.HasPrefix(name, file+"+0x"))
	n.interpreter[location] = is
	return is
}

// findPython notes whether a profile has Python's frames, and which binaries hold the interpreter.
func (n *namer) findPython(p *profile.Profile) {
	n.hasPython = slices.ContainsFunc(p.Mapping, func(m *profile.Mapping) bool { return m.File == schema.MappingPython })
	if !n.hasPython {
		return
	}
	n.interpreter, n.embedders, n.renamed = map[*profile.Location]bool{}, map[*profile.Mapping]bool{}, map[*profile.Mapping]bool{}
	for _, location := range p.Location {
		switch name := outerName(location); {
		case strings.HasPrefix(name, "_PyEval_EvalFrameDefault"):
			n.embedders[location.Mapping] = true
		case name == "Py_BytesMain":
			n.renamed[location.Mapping] = true
		}
	}
}

func outerName(location *profile.Location) string {
	if last := len(location.Line) - 1; last >= 0 && location.Line[last].Function != nil {
		return location.Line[last].Function.Name
	}
	return ""
}
