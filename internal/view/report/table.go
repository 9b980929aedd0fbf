// Package report writes a profile's tables, for terminals and as JSON.
package report

import (
	"slices"
	"strings"

	"github.com/kprof/kprof/internal/base/text"
)

// Terminal describes where tables go. The zero Terminal is a pipe: no colour, and no name is cut.
type Terminal struct {
	Width  int
	Colour bool
}

// Style is a terminal's Select Graphic Rendition parameter.
type Style string

// Only the basic colours are used, so that the terminal's own theme decides how they look.
const (
	Plain    Style = ""
	Bold     Style = "1"
	Faint    Style = "2"
	Reversed Style = "7"
	red      Style = "31"
	green    Style = "32"
	yellow   Style = "33"
	blue     Style = "34"
	magenta  Style = "35"
	cyan     Style = "36"
)

// Paint styles a text, if the terminal takes colour.
func (t Terminal) Paint(style Style, s string) string {
	if !t.Colour || style == Plain || s == "" {
		return s
	}
	return "\x1b[" + string(style) + "m" + s + "\x1b[0m"
}

// Fit cuts a line to the terminal's width.
func (t Terminal) Fit(line string) string {
	if t.Width == 0 {
		return line
	}
	return text.Clip(line, t.Width)
}

// Prose breaks a sentence into styled lines that fit. An empty one has none.
func (t Terminal) Prose(style Style, sentence string) []string {
	if sentence == "" {
		return nil
	}
	return t.wrap(style, strings.Split(sentence, " "), " ")
}

func (t Terminal) wrap(style Style, parts []string, separator string) []string {
	if len(parts) == 0 {
		return nil
	}
	lines := []string{strings.Join(parts, separator)}
	if t.Width > 0 {
		lines = text.Wrap(parts, separator, t.Width)
	}
	for i, line := range lines {
		lines[i] = t.Paint(style, t.Fit(line))
	}
	return lines
}

// Table is rows of cells under headings.
type Table struct {
	columns []column
	rows    [][]cell
}

type column struct {
	heading string
	role    role
}

// A role says how a column is aligned, and how it gives way on a narrow terminal.
type role int

const (
	number role = iota // right-aligned and never cut
	minor              // a number that is left out before a name is cut short
	detail             // a number that is left out before names become hard to read
	name               // cut if need be
	path               // a name whose end matters most
	extra              // left out before a name is cut short
	aside              // a name that is left out before others become hard to read
	note               // cut first, and then left out
)

type cell struct {
	text  string
	style Style
}

const (
	gap = "  "
	// A name is cut down to comfortable to keep an extra column, to readable for a detail, and to narrowest for a number.
	comfortable = 36
	readable    = 28
	narrowest   = 8
)

// Lines lays the table out: the headings, and then a line a row.
func (t *Table) Lines(terminal Terminal) []string {
	headings := make([]cell, len(t.columns))
	for i, column := range t.columns {
		headings[i] = cell{column.heading, Faint}
	}
	widths := t.fit(terminal.Width)
	var lines []string
	for _, row := range append([][]cell{headings}, t.rows...) {
		var line strings.Builder
		owed := "" // spaces that are written only if something follows them
		for i, cell := range row {
			if widths[i] == 0 {
				continue
			}
			content := clipName(cell.text, widths[i])
			if t.columns[i].role == path {
				content = text.ClipStart(cell.text, widths[i])
			}
			padding := strings.Repeat(" ", max(widths[i]-text.Width(content), 0))
			if t.columns[i].role <= detail {
				owed, padding = owed+padding, ""
			}
			if content != "" {
				line.WriteString(owed + terminal.Paint(cell.style, content))
				owed = ""
			}
			owed += padding + gap
		}
		lines = append(lines, line.String())
	}
	return lines
}

// fit returns each column's width, with 0 for one that is empty or left out.
func (t *Table) fit(limit int) []int {
	widths := make([]int, len(t.columns))
	for _, row := range t.rows {
		for i, cell := range row {
			if cell.text != "" {
				widths[i] = max(widths[i], text.Width(cell.text), text.Width(t.columns[i].heading))
			}
		}
	}
	if limit == 0 {
		return widths
	}
	tooWide := func() bool {
		total := -len(gap)
		for _, width := range widths {
			total += width + len(gap)*min(width, 1)
		}
		return total > limit
	}
	// narrow takes from the widest column of these roles, down to a floor.
	narrow := func(floor int, roles ...role) {
		for tooWide() {
			widest := -1
			for i, column := range t.columns {
				if slices.Contains(roles, column.role) && widths[i] > floor && (widest < 0 || widths[i] > widths[widest]) {
					widest = i
				}
			}
			if widest < 0 {
				return
			}
			widths[widest]--
		}
	}
	drop := func(role role) {
		for i, column := range slices.Backward(t.columns) {
			if column.role == role && tooWide() {
				widths[i] = 0
			}
		}
	}
	narrow(2*narrowest, note)
	narrow(2*comfortable, name, path)
	drop(note)
	narrow(readable, path)
	narrow(comfortable, name)
	drop(extra)
	drop(minor)
	narrow(readable, name)
	drop(detail)
	drop(aside)
	narrow(narrowest, name, path)
	drop(number)
	narrow(0, name, path)
	return widths
}

// clipName keeps an offset at the end of a name, which is what tells it from its neighbours.
func clipName(s string, columns int) string {
	if at := strings.LastIndex(s, "+0x"); at > 0 && columns-text.Width(s[at:]) >= narrowest {
		return text.Clip(s[:at], columns-text.Width(s[at:])) + s[at:]
	}
	return text.Clip(s, columns)
}
