// Package events lists what the running kernel can record.
package events

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/sampler"
	"github.com/kprof/kprof/internal/sampler/inspect"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/symtab/kernel"
)

// Event is a line of the list.
type Event struct {
	Name string `json:"name"`
	// Kind is kprof, software, hardware or tracepoint.
	Kind   string `json:"kind"`
	Module string `json:"module,omitempty"`
	About  string `json:"about,omitempty"`
}

// Named returns the events that are no tracepoints, without those that this machine lacks.
func Named() (list []Event) {
	canProbe := sampler.ProbeEvent(sampler.CPUClock) == nil
	for _, e := range sampler.NamedEvents() {
		kind := "software"
		switch {
		case e.Kind > sampler.PacedCounter:
			kind = "kprof"
		case canProbe && sampler.ProbeEvent(e) != nil:
			continue
		case e.IsHardware():
			kind = "hardware"
		}
		list = append(list, Event{Name: e.Name, Kind: kind, About: e.About})
	}
	return list
}

// OfTracepoints gives each tracepoint the module that its code lies in. symbols may be nil.
func OfTracepoints(tracepoints []inspect.Tracepoint, symbols *kernel.Table) (list []Event) {
	for _, t := range tracepoints {
		e := Event{Name: t.String(), Kind: "tracepoint"}
		if symbols != nil {
			symbol, _ := symbols.Lookup(t.Code)
			e.Module = text.Printable(cmp.Or(schema.ModuleLabel(symbol.Modules), schema.ModuleCore))
		}
		list = append(list, e)
	}
	return list
}

// Matching keeps the events that match any of some patterns. One with no wildcard is a part of a name, a module or a kind.
func Matching(list []Event, patterns []string) ([]Event, error) {
	if len(patterns) == 0 {
		return list, nil
	}
	kept := slices.DeleteFunc(slices.Clone(list), func(e Event) bool { return !slices.ContainsFunc(patterns, e.matches) })
	if len(kept) > 0 {
		return kept, nil
	}
	advice := "kprof events lists them all, and a module's appear once it is loaded"
	names := func(yield func(string) bool) {
		for _, e := range list {
			group, name, _ := strings.Cut(e.Name, ":")
			if !yield(group) || name != "" && (!yield(name) || strings.Contains(patterns[0], ":") && !yield(e.Name)) {
				return
			}
		}
	}
	if near := text.Near(patterns[0], names); len(near) > 0 {
		advice = "near matches: " + strings.Join(near, ", ")
	}
	return nil, fmt.Errorf("no event matches %s; %s", strings.Join(patterns, " or "), advice)
}

func (e Event) matches(pattern string) bool {
	whole, _ := path.Match(pattern, e.Name)
	short, _ := path.Match(pattern, e.Name[strings.IndexByte(e.Name, ':')+1:])
	return whole || short || strings.Contains(e.Name, pattern) || pattern == e.Module || pattern == e.Kind
}

// Write prints an event a line, with its name first.
func Write(w io.Writer, list []Event) error {
	width := 0
	for _, e := range list {
		width = max(width, min(len(e.Name), 48))
	}
	var out strings.Builder
	for _, e := range list {
		more := e.About
		if e.Module != "" {
			more = "[" + e.Module + "]"
		}
		out.WriteString(strings.TrimSpace(fmt.Sprintf("%-*s  %s", width, e.Name, more)) + "\n")
	}
	_, err := io.WriteString(w, out.String())
	return err
}

// WriteJSON prints the list for scripts.
func WriteJSON(w io.Writer, list []Event) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(map[string][]Event{"events": list})
}
