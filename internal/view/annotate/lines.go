package annotate

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/symtab"
	"github.com/kprof/kprof/internal/symtab/code"
)

// A function of Python or Java has lines and no instructions. The numbers of its lines stand in for addresses.

var errOnlyLines = errors.New("a function of Python or Java has only lines")

// FoundLines is a stacks.Builder.TagsLines. It reports whether the profiles so far have such a function of the name.
func (s *Search) FoundLines() bool { return s.foundLines }

func (p *Part) hasOnlyLines() bool { return schema.IsRuntimeMapping(p.Mapping.File) }

// placeOnLine is Search.place for one of a location's lines. All copies of a method count as one, wherever they were inlined.
func (s *Search) placeOnLine(location *profile.Location, at int) *place {
	f, number := location.Line[at].Function, max(location.Line[at].Line, 0)
	key := partKey{symbol: f.Name, source: f.Filename, mapping: code.Mapping{File: location.Mapping.File}}
	if s.parts[key] == nil {
		function := code.Function{Symbol: f.Name, Kind: schema.KindUser, Mapping: key.mapping}
		s.parts[key] = &part{partKey: key, function: function, name: text.Printable(f.Name), home: homeOf(location.Mapping), places: map[uint64]*place{}}
	}
	found, address := s.parts[key], uint64(number)
	if found.places[address] == nil {
		found.places[address] = &place{part: found, id: s.places, address: address, lines: []symtab.Line{{Function: f.Name, File: f.Filename, Line: int(number)}}}
		s.places, s.foundLines = s.places+1, true
	}
	return found.places[address]
}

// lineNumber spells the line that a row stands for.
func lineNumber(address uint64) string {
	if address == 0 {
		return "?"
	}
	return fmt.Sprint(address)
}

func (p *Part) fileAndLine(address uint64) string {
	return text.Printable(path.Base(p.source)) + ":" + lineNumber(address)
}

// lines prints the table of a part that has only lines.
func (p printer) lines(f *Function, part *Part) {
	details := []string{"in " + text.Printable(cmp.Or(part.source, "an unknown file"))}
	if !slices.ContainsFunc(part.Rows, func(row Row) bool { return row.Source != "" }) {
		details = append(details, "--source-dir shows its text")
	}
	p.wrap(" · ", details...)
	fmt.Fprintln(p.out)
	const format = "%6s %6s  %6s  %s"
	p.line(bold, fmt.Sprintf(format, "SELF", "CALLS", "LINE", "SOURCE"))
	for i := range part.Rows {
		row := &part.Rows[i]
		self, calls, style := p.shares(f, row)
		p.line(style, strings.TrimRight(fmt.Sprintf(format, self, calls, lineNumber(row.Address), row.Source), " "))
	}
}
