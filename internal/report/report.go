package report

import (
	"fmt"
	"io"
	"slices"

	"github.com/kprof/kprof/internal/stacks"
)

// Options choose what a report shows, and how.
type Options struct {
	By    stacks.By // "" asks for the overview of a set that was filtered by module
	Value stacks.Value
	Limit int // rows of a table; 0 for all
	Terminal
}

// shown returns how many of so many rows are shown.
func (o Options) shown(rows int) int {
	if o.Limit > 0 {
		return min(rows, o.Limit)
	}
	return rows
}

// Write writes a set's table.
func Write(w io.Writer, set *stacks.Set, o Options) error {
	lines := Header(set, o.Value, o.Terminal)
	switch {
	case o.Value.Of(set.Total) == 0:
		lines = append(lines, "", "Nothing was sampled.")
	case o.By == "":
		lines = append(lines, overviewLines(set, o)...)
	default:
		rows := NewRows(set, o.Value, o.By)
		shown := o.shown(len(rows.Rows))
		lines = slices.Concat(lines, []string{""}, rows.Table(0, shown).Lines(o.Terminal), o.more(len(rows.Rows)-shown))
	}
	if o.Value == stacks.CPU && set.Total.Off > 0 {
		waited := set.Measure(stacks.OffCPU).Phrase(set.Total.Off)
		lines = append(lines, o.Prose(Faint, "There is also "+waited+": see --value off-cpu.")...)
	}
	return writeLines(w, lines)
}

// Header says what a set holds and where it is from.
func Header(set *stacks.Set, value stacks.Value, t Terminal) []string {
	headline := set.Headline(value)
	if set.Module != "" {
		headline = "Through " + describeModule(set) + ": " + headline
	}
	return slices.Concat(t.Prose(Bold, headline), t.wrap(Faint, set.Header(), " · "), warningLines(t, set.Warnings()))
}

func describeModule(set *stacks.Set) string {
	if kind := stacks.KindName(set.Modules[set.Module].Kind); kind != "" {
		return set.Module + " (" + kind + ")"
	}
	return set.Module
}

func warningLines(t Terminal, warnings []string) []string {
	var lines []string
	for _, warning := range warnings {
		lines = append(lines, t.Prose(yellow, "Warning: "+warning)...)
	}
	return lines
}

func (t Terminal) more(hidden int) []string {
	if hidden == 0 {
		return nil
	}
	return t.Prose(Faint, fmt.Sprintf("… and %s more; --limit 0 shows all.", stacks.Commas(int64(hidden))))
}
