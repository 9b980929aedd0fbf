package text

import (
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// Width returns how many columns of a terminal a Printable string takes.
func Width(s string) int { return ansi.StringWidth(s) }

// Clip cuts the end off a string that is wider than columns, and marks the cut.
func Clip(s string, columns int) string { return ansi.Truncate(s, columns, "…") }

// ClipStart cuts the start off a string that is wider than columns, and marks the cut.
func ClipStart(s string, columns int) string {
	excess := Width(s) - columns
	if excess <= 0 {
		return s
	}
	// The mark takes a column. TruncateLeft keeps a wide character that the cut falls inside, so then one more goes.
	clipped := ansi.TruncateLeft(s, excess+1, "")
	if Width(clipped) >= columns {
		clipped = ansi.TruncateLeft(s, excess+2, "")
	}
	return "…" + clipped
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
