// Package flame draws flame graphs: as a self-contained web page, as SVG, and as folded stacks for other tools.
package flame

import (
	"io"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/threads"
	"github.com/kprof/kprof/internal/view/wording"
)

// Graph is a set of stacks, ready to be written in any format.
type Graph struct {
	// Index is the address of a page that has all modules, or "". A web page links to it.
	Index string
	// Spans are links to the same graph over other spans of time, for a server whose graph follows the clock.
	Spans []Link

	set, unfiltered *stacks.Set
	value           stacks.Value
	palette         palette
}

// Link leads from a web page to another.
type Link struct {
	Text    string `json:"text"`
	Address string `json:"address"`
	Current bool   `json:"current,omitempty"`
}

// New prepares a graph of a set, or with a module's name, of the stacks that pass through that module.
func New(set *stacks.Set, module string, value stacks.Value) (*Graph, error) {
	var filter stacks.Filter
	if module != "" {
		filter.Modules = []string{module}
		if len(set.Through(module).Stacks) == 0 {
			return nil, stacks.NoSuchModule(module, set)
		}
	}
	return NewFiltered(set, &filter, value)
}

// NewFiltered prepares a graph of the stacks that a filter keeps, which may be none. The value is named as for Set.Choose.
func NewFiltered(set *stacks.Set, filter *stacks.Filter, value stacks.Value) (*Graph, error) {
	// The colours are chosen before filtering, so that a module looks the same in every graph of a profile.
	g := &Graph{set: filter.Apply(set), unfiltered: set, palette: newPalette(set)}
	var err error
	g.value, err = g.set.Choose(value)
	return g, err
}

// WriteHTML adds profiles up and writes their flame graph as a web page.
func WriteHTML(w io.Writer, profiles ...*profile.Profile) error {
	return writeProfiles(w, profiles, (*Graph).WriteHTML)
}

// WriteSVG adds profiles up and writes their flame graph as a picture.
func WriteSVG(w io.Writer, profiles ...*profile.Profile) error {
	return writeProfiles(w, profiles, (*Graph).WriteSVG)
}

// WriteFolded adds profiles up and writes their stacks in FlameGraph's folded format.
func WriteFolded(w io.Writer, profiles ...*profile.Profile) error {
	return writeProfiles(w, profiles, (*Graph).WriteFolded)
}

func writeProfiles(w io.Writer, profiles []*profile.Profile, write func(*Graph, io.Writer) error) error {
	set, err := stacks.From(profiles...)
	if err != nil {
		return err
	}
	g, err := New(set, "", "")
	if err != nil {
		return err
	}
	return write(g, w)
}

// WriteFirefox writes the graph's stacks as threads over time, for the Firefox Profiler.
func (g *Graph) WriteFirefox(w io.Writer) error { return threads.WriteFirefox(w, g.set, g.value) }

// FirefoxCaveats lists what WriteFirefox has to make up.
func (g *Graph) FirefoxCaveats() []string { return threads.Caveats(g.set, g.value) }

func (g *Graph) title() string {
	if filter := wording.Filter(g.set); filter != "" {
		return "Stacks " + filter
	}
	return "Flame graph"
}
