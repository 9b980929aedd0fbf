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
	Index     string         `json:"index,omitempty"` // the address of a page that lists this one
	Metadata  [][]string     `json:"metadata"`        // a line each
	Warnings  []string       `json:"warnings,omitempty"`
	Spans     []Link         `json:"spans,omitempty"`
	Value     stacks.Value   `json:"value"`
	Values    []pageValue    `json:"values"`
	Sigmas    float64        `json:"sigmas"`
	Diff      *pageDiff      `json:"diff,omitempty"`
	Timeline  *pageTimeline  `json:"timeline,omitempty"`
	Modules   []pageModule   `json:"modules"`
	Colours   []colour       `json:"colours"`
	Functions []pageFunction `json:"functions"`
	Frames    []pageFrame    `json:"frames"`
	Labels    []pageLabel    `json:"labels"`
	LabelSets [][]int        `json:"labelSets"` // each has the index of a value of each label
	// DroppedLabels would have made the page too large.
	DroppedLabels []string `json:"droppedLabels,omitempty"`
	// Stacks is a run of numbers for each stack: the columns that profile.js names, how many frames at its root it
	// shares with the stack before, how many more it has, and those. Sharing makes a page several times smaller.
	// They are most of a page, so they stay in pieces of the paths until writeData spells them out.
	Stacks [][]int32 `json:"-"`
	Tracks []*track  `json:"tracks"`

	members       [][]*stacks.Stack // what each of the page's stacks is the sum of
	firstSetSize  int               // how many of them come from the first set
	palette       palette
	identify      func(stacks.Function) stacks.Function
	moduleIndex   map[string]int
	functionIndex map[appearance]int
	frameIndex    map[pageFrame]int32
	ownFrames     map[*stacks.Frame]int32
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
		Modules: []pageModule{}, Sigmas: stacks.NoiseSigmas, ownFrames: map[*stacks.Frame]int32{}, palette: palette, identify: identify,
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
	p.addStacks(sets)
	return p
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
