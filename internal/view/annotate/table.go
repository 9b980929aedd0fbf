package annotate

import (
	"fmt"
	"path"
	"strings"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/symtab"
	"github.com/kprof/kprof/internal/view/wording"
)

// offset spells an address as a distance from the part's start, if that is known.
func (part *Part) offset(address uint64) string {
	if part.Size == 0 {
		return fmt.Sprintf("%#x", address)
	}
	return fmt.Sprintf("%+#x", int64(address-part.Start))
}

// rows prints the table of a part's instructions.
func (p printer) rows(f *Function, part *Part) {
	width := len("OFFSET")
	shown := make([]bool, len(part.Rows))
	for i, row := range part.Rows {
		width, shown[i] = max(width, len(part.offset(row.Address))), shown[i] || p.Around < 0
		if row.Amounts != (Amounts{}) && p.Around >= 0 {
			for j := max(i-p.Around, 0); j <= i+min(p.Around, len(shown)-1-i); j++ {
				shown[j] = true
			}
		}
	}
	cells := func(self, calls, offset, rest string) string {
		return strings.TrimRight(fmt.Sprintf("%6s %6s  %*s %s", self, calls, width, offset, rest), " ")
	}
	p.line(bold, cells("SELF", "CALLS", "OFFSET", "  INSTRUCTION"))
	var last *Row
	for i := range part.Rows {
		row := &part.Rows[i]
		if !shown[i] {
			continue
		}
		if last != nil && last.Bytes != nil && row.Bytes != nil && last.End() != row.Address {
			p.line(faint, cells("", "", "...", ""))
		}
		if len(row.Lines) > 0 && (last == nil || len(last.Lines) != len(row.Lines) || last.Lines[0] != row.Lines[0]) {
			p.line(faint, cells("", "", "", "; "+sourceLine(row.Lines, row.Source)))
		}
		self, calls, style := p.shares(f, row)
		mark := "  "
		if row.IsJumpedTo {
			mark = "> "
		}
		p.line(style, cells(self, calls, part.offset(row.Address), mark+part.instruction(row)))
		last = row
	}
}

// shares returns a row's first two cells, and its style.
func (p printer) shares(f *Function, row *Row) (selfCell, callsCell, style string) {
	percent := func(share float64) string {
		if share == 0 {
			return ""
		}
		return wording.Percent(share)
	}
	self, calls := shareOf(row.Self, p.Value.Of(f.Self)), shareOf(row.Calls, p.Value.Of(f.Total))
	if share := max(self, calls); share >= hotShare {
		style = red
	} else if share >= warmShare {
		style = green
	}
	return percent(self), percent(calls), style
}

// sourceLine names the innermost line, and for inlined code also the line of the function itself that it came from.
func sourceLine(lines []symtab.Line, source string) string {
	place := func(l symtab.Line) string { return fmt.Sprintf("%s:%d", text.Printable(path.Base(l.File)), l.Line) }
	// GCC describes a function that it split and joined again as inlined into itself.
	if n := len(lines); n > 1 && lines[n-1].Function == lines[n-2].Function {
		lines = lines[:n-1]
	}
	s := place(lines[0])
	if len(lines) > 1 {
		s += " (" + lines[0].Function + ", from " + place(lines[len(lines)-1]) + ")"
	}
	return s + "  " + source
}

func (part *Part) instruction(row *Row) string {
	if row.Bytes == nil && row.IsReturn {
		return "(the call before this offset)"
	}
	s := row.spelled()
	if row.Local {
		arrow := " ↓"
		if row.Target <= row.Address {
			arrow = " ↑"
		}
		s = row.Text + " " + part.offset(row.Target) + arrow
	}
	// Operands line up, as in objdump.
	if name, operands, ok := strings.Cut(s, " "); ok {
		return fmt.Sprintf("%-6s %s", name, operands)
	}
	return s
}

// spelled is the whole instruction, with its target by name where it has one.
func (row *Row) spelled() string {
	target := row.TargetName
	if target == "" && row.HasTarget && !row.Unlinked {
		target = fmt.Sprintf("%#x", row.Target)
	}
	switch {
	case row.Direct:
		return row.Text + " " + target
	case target != "":
		return row.Text + "  # " + target
	}
	return row.Text
}
