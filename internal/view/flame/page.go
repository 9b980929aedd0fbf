package flame

import (
	"fmt"
	"maps"
	"slices"

	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/wording"
)

// page is the data that a web page carries. page/profile.js reads it.
type page struct {
	Title     string         `json:"title"`
	Metadata  [][]string     `json:"metadata"` // a line each
	Warnings  []string       `json:"warnings,omitempty"`
	Index     string         `json:"index,omitempty"` // the address of a page that lists this one
	Spans     []Link         `json:"spans,omitempty"`
	Value     stacks.Value   `json:"value"`
	Values    []pageValue    `json:"values"`
	Diff      *pageDiff      `json:"diff,omitempty"`
	Modules   []pageModule   `json:"modules"`
	Colours   []colour       `json:"colours"`
	Functions []pageFunction `json:"functions"`
	Frames    []pageFrame    `json:"frames"`
	// Stacks is a run of numbers for each stack: the columns that profile.js names, how many frames at its root it
	// shares with the stack before, how many more it has, and those. Sharing makes a page several times smaller.
	Stacks []int64 `json:"stacks"`
	// CPUOnly gives, by a stack's index, the samples and the CPU time that its wall time leaves out.
	CPUOnly map[int][2]int64 `json:"cpuOnly,omitempty"`

	stackCount    int
	palette       palette
	identify      func(stacks.Function) stacks.Function
	moduleIndex   map[string]int
	functionIndex map[appearance]int
	frameIndex    map[pageFrame]int32
}

type pageValue struct {
	Value    stacks.Value   `json:"value"`
	Measure  stacks.Measure `json:"measure"`
	Title    string         `json:"title"`
	Headline string         `json:"headline"`
	Whole    int64          `json:"whole"`
	Legend   []legendEntry  `json:"legend,omitempty"`
}

type legendEntry struct {
	Module int    `json:"module"`
	Self   string `json:"self"`
	Total  string `json:"total"`
}

type pageModule struct {
	Name        string `json:"name"`
	Kind        string `json:"kind"`
	Description string `json:"description,omitempty"`
	Owns        []int  `json:"owns"`  // itself, and the shared code that it is a member of
	Frame       int32  `json:"frame"` // that heads its group
}

type pageFunction struct {
	Name   string `json:"name"`
	Module int    `json:"module"` // -1 for what is not code
	Binary string `json:"binary,omitempty"`
	Colour int    `json:"colour"`
	Look   look   `json:"look,omitempty"`
}

type pageFrame struct {
	Function int    `json:"fn"`
	Module   int    `json:"module"`
	Source   string `json:"source,omitempty"`
	Inlined  bool   `json:"inlined,omitempty"`
}

// newPage encodes the stacks of one set, or of the new and then the old side of a comparison.
// Functions that identify makes equal are drawn as one; nil keeps all apart.
func newPage(palette palette, identify func(stacks.Function) stacks.Function, sets ...*stacks.Set) *page {
	p := &page{
		Modules: []pageModule{}, Stacks: []int64{}, CPUOnly: map[int][2]int64{}, palette: palette, identify: identify,
		moduleIndex: map[string]int{"": -1}, functionIndex: map[appearance]int{}, frameIndex: map[pageFrame]int32{},
	}
	p.frame(namedStep("all", ownLook))
	for _, set := range sets {
		p.addModules(set)
	}
	for i := range p.Modules {
		for j, other := range p.Modules {
			if stacks.Owns(p.Modules[i].Name, other.Name) {
				p.Modules[i].Owns = append(p.Modules[i].Owns, j)
			}
		}
	}
	for _, set := range sets {
		p.addStacks(set)
	}
	return p
}

func (p *page) addValue(view pageValue) {
	view.Title = view.Measure.Title()
	p.Values = append(p.Values, view)
}

func (p *page) addModules(set *stacks.Set) {
	for _, name := range slices.Sorted(maps.Keys(set.Modules)) {
		if _, seen := p.moduleIndex[name]; seen {
			continue
		}
		p.moduleIndex[name] = len(p.Modules)
		module := set.Modules[name]
		p.Modules = append(p.Modules, pageModule{
			Name: name, Kind: wording.KindName(module.Kind), Description: module.Description,
			Frame: p.frame(step{&stacks.Frame{Function: stacks.Function{Name: "[" + name + "]", Module: name}}, ownLook}),
		})
	}
}

func (p *page) addStacks(set *stacks.Set) {
	type path struct {
		*stacks.Stack
		frames []int32 // the root first
	}
	paths := make([]path, len(set.Stacks))
	known := map[*stacks.Frame]int32{}
	for i, stack := range set.Stacks {
		frames := make([]int32, 0, len(stack.Frames)+1)
		for _, frame := range slices.Backward(stack.Frames) {
			index, ok := known[frame]
			if !ok {
				index = p.frame(step{frame, lookOf(frame)})
				known[frame] = index
			}
			frames = append(frames, index)
		}
		for rows := 0; ; rows++ {
			above, ok := stepAbove(stack, rows)
			if !ok {
				break
			}
			frames = append(frames, p.frame(above))
		}
		paths[i] = path{stack, frames}
	}
	slices.SortStableFunc(paths, func(a, b path) int { return slices.Compare(a.frames, b.frames) })

	var previous []int32
	for _, path := range paths {
		shared := 0
		for shared < min(len(previous), len(path.frames)) && previous[shared] == path.frames[shared] {
			shared++
		}
		process := p.frame(namedStep(path.Process, ownLook))
		p.Stacks = append(p.Stacks, int64(process), int64(p.moduleIndex[path.Module]), int64(len(path.Frames)-path.Running),
			path.Samples, path.On, path.Off, int64(shared), int64(len(path.frames)-shared))
		for _, frame := range path.frames[shared:] {
			p.Stacks = append(p.Stacks, int64(frame))
		}
		if set.WaitsInPart() && path.CPUOnly.On > 0 {
			p.CPUOnly[p.stackCount] = [2]int64{path.CPUOnly.Samples, path.CPUOnly.On}
		}
		p.stackCount++
		previous = path.frames
	}
}

func (p *page) frame(frame step) int32 {
	encoded := pageFrame{p.function(frame.appearance()), p.moduleIndex[frame.Module], frame.File, frame.Inlined}
	if frame.File != "" && frame.Line > 0 {
		encoded.Source = fmt.Sprintf("%s:%d", frame.File, frame.Line)
	}
	index, ok := p.frameIndex[encoded]
	if !ok {
		index = int32(len(p.Frames))
		p.frameIndex[encoded] = index
		p.Frames = append(p.Frames, encoded)
	}
	return index
}

func (p *page) function(function appearance) int {
	identity := function
	if p.identify != nil {
		identity.Function = p.identify(function.Function)
	}
	index, ok := p.functionIndex[identity]
	if !ok {
		colour := p.palette.of(function.Function, function.look)
		if !slices.Contains(p.Colours, colour) {
			p.Colours = append(p.Colours, colour)
		}
		index = len(p.Functions)
		p.functionIndex[identity] = index
		p.Functions = append(p.Functions, pageFunction{function.Name, p.moduleIndex[function.Module], function.Binary, slices.Index(p.Colours, colour), function.look})
	}
	return index
}
