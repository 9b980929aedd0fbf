package top

import (
	"github.com/kprof/kprof/internal/view/report"
)

var keyHelp = []string{
	"1-5, Tab    modules, subsystems, functions, processes, call sites",
	"6, g        step through the labels; choose any label or grouping",
	"Enter, Esc  open a row's functions, or a function's callers; go back",
	"f, x        in every table, keep only this row's stacks; hide them",
	"=           filter by a label, as --where does",
	"u           undo the last filter",
	"/           find rows by name, module or binary",
	"v           weigh by the next event",
	"s           sort by self, total or name",
	"p, Space    pause the screen; sampling goes on",
	"w           save the window, unfiltered, as a profile",
	"q           quit",
}

// help lists the keys, and says what the event cannot see.
func (m *model) help() (lines []string) {
	for _, line := range keyHelp {
		lines = append(lines, m.line(report.Plain, "  "+line))
	}
	if m.set != nil {
		for _, note := range m.set.Notes(m.Value) {
			lines = append(lines, m.prose("Note: "+note)...)
		}
	}
	return lines
}

// choiceLines shows the choices of a prompt, with the cursor in sight.
func (m *model) choiceLines() (lines []string) {
	choices := m.choices()
	first := max(m.choice-m.room(), 0)
	for i := first; i < len(choices); i++ {
		if i == m.choice {
			lines = append(lines, m.line(report.Reversed, "> "+choices[i]))
		} else {
			lines = append(lines, m.line(report.Plain, "  "+choices[i]))
		}
	}
	return lines
}

// prose wraps a sentence to the screen.
func (m *model) prose(sentence string) (lines []string) {
	for _, line := range (report.Terminal{Width: max(m.Width-gutter, 1)}).Prose(report.Plain, sentence) {
		lines = append(lines, m.line(report.Faint, "  "+line))
	}
	return lines
}
