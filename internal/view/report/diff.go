package report

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/wording"
)

// WriteDiff writes a table of what got dearer or cheaper.
func WriteDiff(w io.Writer, c *stacks.Comparison, o Options) error {
	headline := wording.DiffHeadline(c)
	if filter := describeFilter(c.New, false); filter != "" {
		headline = filter + ", " + headline
	}
	old := []string{"old"}
	if slice := wording.Slice(&c.Old.Filtered); slice != wording.Slice(&c.New.Filtered) {
		old = append(old, cmp.Or(slice, "all of it"))
	}
	rows := c.Tally(o.By)
	lines := slices.Concat(o.Prose(Bold, headline),
		o.wrap(Faint, append(old, wording.Header(&c.Old.About)...), " · "),
		o.wrap(Faint, append([]string{"new"}, wording.Header(&c.New.About)...), " · "),
		sideLines(o.Terminal, c), noteLines(o.Terminal, c.New.Notes(c.Value)), warningLines(o.Terminal, wording.DiffWarnings(c)), []string{""})
	if len(rows) == 0 {
		return writeLines(w, append(lines, nothing(c.New, c.Value)))
	}
	key := "Amounts are per second of wall time."
	if c.OfTotals() {
		key = "Amounts are totals."
	}
	if c.Value.HasNoise() {
		key += " ~ marks a change that is within sampling noise."
	}
	if c.Value.IsWaiting() || c.Value == stacks.Wall {
		key += " No noise is estimated for waiting."
	}
	var others []string
	for _, value := range c.Values() {
		if value != c.Value.Main() && value != stacks.Wall && (isOtherEvent(value) || isOtherEvent(c.Value)) {
			others = append(others, c.New.Spelling(value))
		}
	}
	if others != nil {
		key += " --value also takes " + strings.Join(others, ", ") + "."
	}
	footer := o.Prose(Faint, key)
	o.fit(o.Height - len(lines) - len(footer) - tableFrame)
	shown := o.shown(len(rows))
	table := diffTable(c, o.By, rows[:shown]).Lines(o.Terminal)
	return writeLines(w, slices.Concat(lines, table, o.more(len(rows)-shown), []string{""}, footer))
}

// sideLines gives each side's contexts and causes.
func sideLines(t Terminal, c *stacks.Comparison) []string {
	return append(circumstances(t, c.Old, c.Value, "old · "), circumstances(t, c.New, c.Value, "new · ")...)
}

func diffTable(c *stacks.Comparison, by stacks.By, rows []stacks.ChangeRow) *Table {
	measure := c.New.Measure(c.Value)
	table := &Table{columns: append([]column{
		{"OLD SELF", detail}, {"NEW SELF", detail}, {"CHANGE", number}, {"", number}, {"TOTAL CHANGE", number},
	}, keyColumns(by, "")...)}
	for _, row := range rows {
		cells := []cell{
			{wording.Amount(measure, row.Self.Old), Plain}, {wording.Amount(measure, row.Self.New), Plain},
			{wording.Delta(measure, row.Self), changeStyle(row.Self)}, {}, {},
		}
		if !row.Self.WithinNoise() {
			cells[3] = cell{wording.Relative(row.Self), changeStyle(row.Self)}
		}
		if !by.IsFlat() && c.HasTotals(by) {
			cells[4] = cell{wording.Delta(measure, row.Total), changeStyle(row.Total)}
		}
		table.rows = append(table.rows, append(cells, keyCells(sideOf(c, moduleOf(by, row.Key)), by, row.Key, 0)...))
	}
	return table
}

// sideOf returns the newest set that knows a module.
func sideOf(c *stacks.Comparison, module string) *stacks.Set {
	if _, known := c.New.Modules[module]; known {
		return c.New
	}
	return c.Old
}

func changeStyle(change stacks.Change) Style {
	switch {
	case change.WithinNoise():
		return Faint
	case change.Delta() > 0:
		return red
	}
	return blue
}
