// Package annotate shows a function instruction by instruction, with the share of a profile that each has.
package annotate

import (
	"encoding/binary"
	"regexp"
	"slices"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/symtab"
	"github.com/kprof/kprof/internal/symtab/code"
	"github.com/kprof/kprof/internal/view/stacks"
)

// maxPIDs bounds the processes through which a deleted or contained file is looked for.
const maxPIDs = 4

// Search finds where stacks pass through a function. The views add stacks up by name and forget addresses,
// so it gives each sample a tag that stands for the addresses that it has in the function.
type Search struct {
	name   string
	home   string // the module or binary that came with the name, or ""
	parts  map[partKey]*part
	visits [][]visit // by tag; the first is empty
	places int       // how many there are
	tags   map[string]int
	names  map[string]bool // of all functions, for near matches

	foundLines bool
}

// part is one run of code under one symbol: a function, its cold part, or a function that it was inlined into.
type part struct {
	partKey
	function   code.Function
	name, home string
	places     map[uint64]*place
}

type partKey struct {
	symbol      string
	start, size uint64
	mapping     code.Mapping
	boots       string // only for code that has no build ID to tell it by
	source      string // only for a function that has only lines
	isHost      bool   // the function is inlined here
}

// place is one address in a part.
type place struct {
	*part
	id      int
	address uint64
	lines   []symtab.Line
}

// visit is a frame of a stack that is at a place.
type visit struct {
	*place
	// The place's frames, inlined ones included, are those of stacks.Stack.Frames from first up to end.
	first, end int
	// isReturn says that the address follows a call. For a leaf that depends on the event, and it is false.
	isReturn bool
}

func (v visit) appendKey(key []byte) []byte {
	key = binary.AppendUvarint(binary.AppendUvarint(key, uint64(v.id)), uint64(v.first))
	if v.isReturn {
		return append(key, 1)
	}
	return append(key, 0)
}

// NewSearch takes a function's name as the views print it, a raw symbol, or a call site such as ext4_sync_file+0x6c/0xb0 [ext4].
func NewSearch(pasted string) *Search {
	name, home := stacks.CutFunction(text.Printable(pasted))
	return &Search{
		name: name, home: home, parts: map[partKey]*part{},
		visits: make([][]visit, 1), tags: map[string]int{"": 0}, names: map[string]bool{},
	}
}

// Tagger is a stacks.Builder.Tagger. It is given the frames of a sample's own thread, and never its waker's.
func (s *Search) Tagger(p *profile.Profile) func(*profile.Sample, []*profile.Location) int {
	for _, function := range p.Function {
		s.names[text.Printable(function.Name)] = true
	}
	// The frames of a visit here count from the location's first.
	places := map[*profile.Location][]visit{}
	in := newProfileInfo(p)
	for _, location := range p.Location {
		if location.Mapping != nil && schema.IsRuntimeMapping(location.Mapping.File) {
			for i, line := range location.Line {
				if s.matches(line.Function) {
					places[location] = append(places[location], visit{place: s.placeOnLine(location, i), first: i, end: i + 1})
				}
			}
		} else if found := s.place(in, location); found != nil {
			places[location] = []visit{{place: found, end: len(location.Line)}}
		}
	}
	var visits []visit
	var key []byte
	repeats := map[spot]int{}
	return func(sample *profile.Sample, own []*profile.Location) int {
		visits, key = visits[:0], key[:0]
		clear(repeats)
		for i, frame := 0, 0; i < len(own); i++ {
			end := frame + max(len(own[i].Line), 1)
			for _, at := range places[own[i]] {
				isReturn := i > 0 && !schema.IsRuntimeMapping(at.mapping.File) && followsCall(sample, own[:i], own[i])
				v := visit{at.place, frame + at.first, frame + at.end, isReturn}
				// One visit may be the leaf and the next a call. A deep recursion's others add nothing.
				here := spot{at.place, v.isReturn}
				repeats[here]++
				if repeats[here] <= 2 {
					visits, key = append(visits, v), v.appendKey(key)
					at.ranIn(sample)
				}
			}
			frame = end
		}
		tag, known := s.tags[string(key)]
		if !known {
			tag = len(s.visits)
			s.tags[string(key)], s.visits = tag, append(s.visits, slices.Clone(visits))
		}
		return tag
	}
}

// place returns nil for a location that is not in the function.
func (s *Search) place(in *profileInfo, location *profile.Location) *place {
	at := slices.IndexFunc(location.Line, func(l profile.Line) bool { return s.matches(l.Function) })
	if at < 0 || location.Mapping == nil || outermost(location) == nil {
		return nil
	}
	function := in.describe(location)
	key := partKey{symbol: function.Symbol, size: function.Size, mapping: function.Mapping, isHost: !s.matches(outermost(location))}
	if function.Size != 0 {
		key.start = function.Start
	}
	if function.Mapping.BuildID == "" {
		key.boots = strings.Join(in.recording.BootIDs, " ")
	}
	found := s.parts[key]
	if found == nil {
		found = &part{partKey: key, function: function, name: text.Printable(outermost(location).Name), home: homeOf(location.Mapping), places: map[uint64]*place{}}
		found.function.Recording = new(in.recording)
		s.parts[key] = found
	}
	// Code that is known only by its age must be older than the first of the profiles.
	if recording := found.function.Recording; in.recording.Start.Before(recording.Start) {
		recording.Start, recording.End = in.recording.Start, in.recording.End
	}
	if found.places[location.Address] == nil {
		next := &place{part: found, id: s.places, address: location.Address}
		for _, line := range location.Line {
			if f := line.Function; f != nil && line.Line != 0 {
				next.lines = append(next.lines, symtab.Line{Function: f.Name, File: f.Filename, Line: int(line.Line)})
			}
		}
		found.places[location.Address] = next
		s.places++
	}
	return found.places[location.Address]
}

func (s *Search) matches(f *profile.Function) bool {
	return f != nil && (f.Name == s.name || f.SystemName == s.name || withoutCold(f.SystemName) == s.name)
}

var coldSuffix = regexp.MustCompile(`\.cold(\.[0-9]+)?$`)

func withoutCold(symbol string) string {
	if !strings.Contains(symbol, ".cold") {
		return symbol
	}
	return coldSuffix.ReplaceAllString(symbol, "")
}

func (p *part) ranIn(sample *profile.Sample) {
	if pids := sample.NumLabel[schema.LabelPID]; len(pids) > 0 && len(p.function.PIDs) < maxPIDs && !slices.Contains(p.function.PIDs, pids[0]) {
		p.function.PIDs = append(p.function.PIDs, pids[0])
	}
}
