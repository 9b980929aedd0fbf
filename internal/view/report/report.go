package report

import (
	"fmt"
	"io"
	"slices"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/wording"
)

// Options choose what a report shows, and how.
type Options struct {
	By    stacks.By // "" asks for the overview of a set that was filtered by module
	Value stacks.Value
	Limit int // rows of a table; 0 for all
	// Height, unless it is 0, is how many lines the report should fit in, in place of Limit.
	Height int
	Terminal
}

const (
	tableFrame = 3 // lines: a blank one, the headings, and a title or the count of rows left out
	fewestRows = 3
)

// fit limits a table to the rows that there is room for, if there is a Height to keep to.
func (o *Options) fit(rows int) {
	if o.Height > 0 {
		o.Limit = max(rows, fewestRows)
	}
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
	var hint []string
	if o.Value == stacks.CPU && set.Total.Off > 0 {
		hint = o.Prose(Faint, "There is also "+wording.Phrase(set.Measure(stacks.OffCPU), set.Total.Off)+": see --value off-cpu.")
	}
	room := o.Height - len(lines) - len(hint)
	switch {
	case o.Value.Of(set.Total) == 0:
		lines = append(lines, "", "Nothing was sampled.")
	case o.By == "":
		lines = append(lines, overviewLines(set, o, room)...)
	default:
		lines = append(lines, tableLines(set, o, room)...)
	}
	return writeLines(w, append(lines, hint...))
}

// tableLines is the table of a grouping, and below it who woke the waits, where those are weighed.
func tableLines(set *stacks.Set, o Options, room int) []string {
	rows := NewRows(set, o.Value, o.By)
	var below []string
	if o.By.IsLabel() && len(rows.Rows) == 1 && rows.Rows[0].Name == stacks.None {
		below = o.Prose(Faint, missingLabel(o.By))
	}
	if waits := woken(set); o.Value != stacks.CPU && waits.Total.Off > 0 {
		// The wakers get half of the room, and what the first table does not need.
		o.fit(max(room/2, room-len(rows.Rows)-tableFrame) - tableFrame)
		below = slices.Concat(below, []string{""}, wakers.lines(waits, stacks.OffCPU, o))
	}
	o.fit(room - len(below) - tableFrame)
	shown := o.shown(len(rows.Rows))
	return slices.Concat([]string{""}, rows.Table(0, shown).Lines(o.Terminal), o.more(len(rows.Rows)-shown), below)
}

func missingLabel(by stacks.By) string {
	sentence := "Nothing here has the label " + string(by) + "."
	switch by {
	case schema.LabelCause:
		return sentence + " It is recorded with --causes."
	case schema.LabelWaker:
		return sentence + " Waits have it when recorded with --causes --off-cpu."
	}
	return sentence
}

// Header says what a set holds and where it is from.
func Header(set *stacks.Set, value stacks.Value, t Terminal) []string {
	headline := wording.Headline(set, value)
	if set.Module != "" {
		headline = "Through " + describeModule(set) + ": " + headline
	}
	return slices.Concat(t.Prose(Bold, headline), t.wrap(Faint, wording.Header(&set.About), " · "),
		circumstances(t, set, value, ""), warningLines(t, wording.Warnings(&set.About)))
}

// circumstances splits the CPU time by context, and says how much of the kworkers' has a cause. Each begins with the prefix.
func circumstances(t Terminal, set *stacks.Set, value stacks.Value, prefix string) []string {
	if value != stacks.CPU {
		return nil
	}
	var lines []string
	if contexts := wording.Contexts(set); contexts != nil {
		contexts[0] = prefix + "Contexts: " + contexts[0]
		lines = t.wrap(Plain, contexts, ", ")
	}
	if found := wording.CausesFound(&set.About); found != "" {
		lines = append(lines, t.Prose(Plain, prefix+found)...)
	}
	return lines
}

func describeModule(set *stacks.Set) string {
	if kind := wording.KindName(set.Modules[set.Module].Kind); kind != "" {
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
	return t.Prose(Faint, fmt.Sprintf("… and %s more; --limit 0 shows all.", wording.Commas(int64(hidden))))
}
