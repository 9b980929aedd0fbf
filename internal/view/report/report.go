package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/wording"
)

// Options choose what a report shows, and how.
type Options struct {
	By    stacks.By // "" asks for the tables that suit the value, or for the overview of a set that was filtered by module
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
	hints := slices.Concat(o.Prose(Faint, idleHint(set, o.Value)), o.Prose(Faint, wording.OtherEvents(set, o.Value)))
	room := o.Height - len(lines) - len(hints)
	switch {
	case o.Value.Of(set.Total) == 0:
		lines = append(lines, "", nothing(set, o.Value))
	case o.By == "":
		lines = append(lines, openingLines(set, o, room)...)
	default:
		lines = append(lines, tableLines(set, o, room)...)
	}
	return writeLines(w, append(lines, hints...))
}

// nothing explains a report with no rows.
func nothing(set *stacks.Set, value stacks.Value) string {
	if set.Filtered.Slices() && value.Of(set.All) > 0 {
		return "Nothing passes all of the filters."
	}
	return "Nothing was sampled."
}

// idleHint says how to leave idle threads out, where they may well drown the rest.
func idleHint(set *stacks.Set, value stacks.Value) string {
	const drowning = 0.8
	if value != stacks.OffCPU || !set.Filtered.IsZero() {
		return ""
	}
	share := set.Share(value, set.Filter(func(stack *stacks.Stack) bool { return stack.State == schema.StateSleeping }).Total)
	if share < drowning {
		return ""
	}
	return wording.Percent(share) + " of this is sleeping, as idle threads do. To leave some out: --ignore REGEX, --where thread!=NAME or --where state!=sleeping."
}

// isOtherEvent reports whether a value is neither CPU time nor waiting off the CPU.
func isOtherEvent(value stacks.Value) bool {
	return value != stacks.CPU && value != stacks.Wall && value.Main() != stacks.OffCPU
}

func showsWakers(value stacks.Value, inOverview bool) bool {
	return !isOtherEvent(value) && (inOverview || value != stacks.CPU)
}

// tableLines is the table of a grouping, and below it who woke the waits or held the locks, where those are weighed.
func tableLines(set *stacks.Set, o Options, room int) []string {
	rows := NewRows(set, o.Value, o.By)
	var below []string
	if o.By.IsLabel() && len(rows.Rows) == 1 && rows.Rows[0].Name == stacks.None {
		below = o.Prose(Faint, missingLabel(set, o.By))
	}
	linked := holdersSection(set, o.Value)
	if showsWakers(o.Value, false) {
		linked = wakers.section(woken(set), stacks.OffCPU)
	}
	if linked.rows > 0 {
		// The second table gets half of the room, or more if the first table leaves more.
		side := o
		side.fit(max(room/2, room-len(rows.Rows)-tableFrame) - tableFrame)
		side.Height = 0
		below = append(below, side.sections(0, linked)...)
	}
	o.fit(room - len(below) - tableFrame)
	shown := o.shown(len(rows.Rows))
	return slices.Concat([]string{""}, rows.Table(0, shown).Lines(o.Terminal), o.more(len(rows.Rows)-shown), below)
}

func missingLabel(set *stacks.Set, by stacks.By) string {
	sentence, present := "Nothing here has the label "+string(by)+".", set.LabelNames()
	switch flags := stacks.RecordedWith(string(by)); {
	case slices.Contains(present, string(by)):
		return sentence
	case by == schema.LabelWaker:
		return sentence + " Waits have it when recorded with " + flags + "."
	case flags != "" && by != schema.LabelLock:
		return sentence + " It is recorded with " + flags + "."
	}
	return sentence + " The labels present are " + strings.Join(present, ", ") + "."
}

func (t Terminal) more(hidden int) []string {
	if hidden == 0 {
		return nil
	}
	return t.Prose(Faint, fmt.Sprintf("… and %s more; --limit 0 shows all.", wording.Commas(int64(hidden))))
}
