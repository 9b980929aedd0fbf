package top

import (
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/view/report"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/wording"
)

const (
	// Lines that are not rows: the headline, the metadata, the tabs, the trail, the headings and the last line.
	otherLines = 6
	// The cursor's mark, which shows without colour too, and a space.
	gutter = 2
)

var tabNames = []string{"Modules", "Subsystems", "Functions", "Processes", "Call sites"}

// room is how many rows fit.
func (m *model) room() int { return max(m.height-otherLines, 1) }

// View draws the screen.
func (m *model) View() tea.View {
	view := tea.NewView(strings.Join(m.lines(), "\n"))
	view.AltScreen = true
	return view
}

func (m *model) lines() []string {
	lines := []string{m.line(report.Bold, m.headline()), m.metadata(), m.tabs(), m.trail()}
	switch l := m.level(); {
	case m.helping:
		lines = append(lines, m.help()...)
	case m.prompt == askGrouping || m.prompt == askCondition:
		lines = append(lines, m.choiceLines()...)
	case m.set == nil:
		lines = append(lines, m.line(report.Faint, "  Sampling…"))
	case len(m.rows.Rows) == 0 && l.filter != "":
		lines = append(lines, m.line(report.Faint, "  No row matches the filter."))
	case len(m.rows.Rows) == 0:
		lines = append(lines, m.prose(m.whyNoRows())...)
	default:
		lines = append(lines, m.table()...)
		if l.by.IsLabel() && len(m.rows.Rows) == 1 && m.rows.Rows[0].Name == stacks.None {
			lines = append(lines, m.prose(m.whyNoLabel(l.by))...)
		}
	}
	for len(lines) < m.height-1 {
		lines = append(lines, "")
	}
	return append(lines[:max(min(len(lines), m.height-1), 0)], m.lastLine())
}

func (m *model) whyNoRows() string {
	filter := m.filter()
	if m.Value.Of(m.set.Total) > 0 || m.Value.Of(m.all.Total) == 0 {
		return "Nothing was sampled here."
	}
	return "Nothing passes the filters; u undoes the last. " + whyEmpty(&filter, m.all)
}

func (m *model) whyNoLabel(by stacks.By) string {
	sentence := "Nothing here has the label " + string(by) + "."
	if flags := stacks.RecordedWith(string(by)); flags != "" && !slices.Contains(m.all.LabelNames(), string(by)) {
		return sentence + " It is recorded with " + flags + "."
	} else if by.Value() != "" && by.Value() != m.Value.Main() {
		return sentence + " Press v until " + m.all.Measure(by.Value()).Title() + " is shown."
	}
	return sentence
}

func (m *model) line(style report.Style, s string) string { return m.Paint(style, m.Fit(s)) }

func (m *model) headline() string {
	headline := "kprof top"
	if m.paused {
		headline += " [paused]"
	} else if m.ended {
		headline += " [the target has ended]"
	}
	if m.set == nil {
		return headline
	}
	headline += ": " + wording.Headline(m.set, m.Value)
	measure, seconds := m.set.Measure(m.Value), m.set.Seconds(m.Value)
	switch amount := float64(m.Value.Of(m.set.Total)); {
	case seconds == 0:
	case measure.Unit != stacks.Nanoseconds:
		headline += ", " + wording.Amount(measure, amount/seconds) + " a second"
	case m.Value == stacks.CPU:
		headline += fmt.Sprintf(", %.2f CPUs busy", amount/seconds/1e9)
	}
	return headline
}

func (m *model) metadata() string {
	if m.set == nil {
		return ""
	}
	// The header describes the windows as one recording, since that is what the user sees.
	about := m.set.About
	about.Profiles, about.Start = 1, about.End
	metadata := wording.Header(&about)
	if about.Lost > 0 {
		metadata = append([]string{wording.Commas(about.Lost) + " samples lost"}, metadata...)
	}
	return m.line(report.Faint, strings.Join(metadata, " · "))
}

func (m *model) tabs() string {
	var plain, painted, current string
	// The last tab steps through the labels, and is named after the one that it shows.
	names, chosen := append(slices.Clone(tabNames), "Labels"), slices.Index(tabs, m.levels[0].by)
	if chosen < 0 {
		chosen = len(tabs)
		names[chosen] = string(m.levels[0].by)
	}
	for i, name := range names {
		tab, style := fmt.Sprintf(" %d %s ", i+1, name), report.Plain
		if i == chosen {
			tab, style = "["+strings.TrimSpace(tab)+"]", report.Reversed
			current = tab
		}
		plain, painted = plain+tab, painted+m.Paint(style, tab)
	}
	if m.Fit(plain) != plain {
		return m.line(report.Reversed, current)
	}
	return painted
}

func (m *model) trail() string {
	var parts []string
	if m.set != nil && !m.set.Filtered.IsZero() {
		parts = append(parts, wording.Filter(m.set))
	}
	for _, n := range m.narrowings {
		if n.condition == nil {
			parts = append(parts, n.String())
		}
	}
	if m.order != orders[0] {
		parts = append(parts, "sorted by "+string(m.order))
	}
	if filter := m.level().filter; filter != "" {
		parts = append(parts, "filter: "+filter)
	}
	if len(m.levels) > 1 {
		parts = append(parts, m.level().trail())
	}
	if len(parts) == 0 && m.Value == stacks.CPU {
		return m.line(report.Plain, " "+m.contexts)
	}
	if len(parts) == 0 && m.set != nil && len(m.set.Notes(m.Value)) > 0 {
		return m.line(report.Faint, " Note (? shows all): "+m.set.Notes(m.Value)[0])
	}
	return m.line(report.Bold, " "+strings.Join(parts, " · "))
}

// describeContexts splits the CPU time by context, and says how much of the kworkers' has a cause.
func describeContexts(set *stacks.Set) string {
	line := strings.Join(wording.Contexts(set), ", ")
	if set.Kworkers.Followed > 0 {
		line += " · causes found for " + wording.Percent(set.Kworkers.CausedShare()) + " of kworker time"
	}
	return strings.TrimPrefix(line, " · ")
}

func (m *model) table() []string {
	l, width := m.level(), max(m.Width-gutter, 1)
	table := m.rows.Table(l.first, l.first+m.room())
	lines := table.Lines(report.Terminal{Width: width, Colour: m.Colour})
	for i := range lines {
		lines[i] = strings.Repeat(" ", gutter) + lines[i]
	}
	at := 1 + l.cursor - l.first
	lines[at] = m.Paint(report.Reversed, "> "+text.Pad(table.Lines(report.Terminal{Width: width})[at], width))
	return lines
}

func (m *model) lastLine() string {
	switch {
	case m.prompt != noPrompt:
		return m.Paint(report.Bold, text.ClipStart(string(m.prompt)+m.typed+"_", m.Width))
	case m.message != "":
		return m.line(report.Bold, m.message)
	case m.helping:
		return m.line(report.Faint, "Any key goes back.")
	case m.hasSeveralValues():
		return m.line(report.Faint, "q quit  ? help  Enter open  Esc back  v event  g group  f only  x hide  u undo")
	}
	return m.line(report.Faint, "q quit  ? help  Enter open  Esc back  / find  g group  f only  x hide  u undo")
}
