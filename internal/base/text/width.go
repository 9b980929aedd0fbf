package text

import (
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// Width returns how many columns of a terminal a Printable string takes.
func Width(s string) int {
	columns := 0
	for _, r := range s {
		columns += runeWidth(r)
	}
	return columns
}

func runeWidth(r rune) int {
	if r < unicode.MaxASCII {
		return 1
	}
	if unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf) {
		return 0
	}
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

// Clip cuts the end off a string that is wider than columns, and marks the cut.
func Clip(s string, columns int) string {
	if Width(s) <= columns {
		return s
	}
	for i, r := range s {
		if columns -= runeWidth(r); columns < 1 {
			return s[:i] + "…"
		}
	}
	return s
}

// Wrap joins parts into lines of at most columns, and breaks only between parts.
func Wrap(parts []string, separator string, columns int) []string {
	var lines []string
	for _, part := range parts {
		if last := len(lines) - 1; last >= 0 && Width(lines[last]+separator+part) <= columns {
			lines[last] += separator + part
		} else {
			lines = append(lines, part)
		}
	}
	return lines
}

// Pad fills a string up to columns with spaces.
func Pad(s string, columns int) string {
	return s + strings.Repeat(" ", max(columns-Width(s), 0))
}
