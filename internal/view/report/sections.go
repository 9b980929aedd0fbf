package report

import (
	"cmp"
	"fmt"
	"slices"
)

// section is one of several tables in a report.
type section struct {
	title string
	rows  int
	table func(shown int) *Table
	most  int // rows that are shown unless Options.Limit says otherwise; 0 for all
}

func rowsSection(title string, rows Rows) section {
	return section{title: title, rows: len(rows.Rows), table: func(shown int) *Table { return rows.Table(0, shown) }}
}

// sections lays out the tables that have rows. With a Height they share so many lines equally, and what one does not need goes to the others.
func (o Options) sections(room int, sections ...section) []string {
	sections = slices.DeleteFunc(sections, func(s section) bool { return s.rows == 0 })
	blank, shown, wanted := []string{""}, make([]int, len(sections)), 0
	for i, s := range sections {
		shown[i] = o.shown(s.rows)
		if o.Limit == 0 {
			shown[i] = min(s.rows, cmp.Or(s.most, s.rows))
		}
		wanted += shown[i]
	}
	if o.Height > 0 {
		room -= len(sections) * tableFrame
		// On a small terminal, the blank lines between the tables give way to rows.
		if room < min(wanted, len(sections)*2*fewestRows) {
			room, blank = room+len(sections), nil
		}
		shown = shareRows(shown, room)
	}
	var lines []string
	for i, s := range sections {
		if shown[i] < s.rows {
			s.title += fmt.Sprintf(" (%d of %d)", shown[i], s.rows)
		}
		lines = slices.Concat(lines, blank, o.Prose(Bold, s.title), s.table(shown[i]).Lines(o.Terminal))
	}
	return lines
}

// shareRows deals rows out in turn to the tables that want more. Each gets fewestRows even if there is no room.
func shareRows(wanted []int, room int) []int {
	given := make([]int, len(wanted))
	for dealt := true; dealt; {
		dealt = false
		for i := range given {
			if given[i] < wanted[i] && (room > 0 || given[i] < fewestRows) {
				given[i], room, dealt = given[i]+1, room-1, true
			}
		}
	}
	return given
}
