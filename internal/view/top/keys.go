package top

import (
	"slices"

	tea "charm.land/bubbletea/v2"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/view/stacks"
)

func (m *model) press(key tea.KeyPressMsg) tea.Cmd {
	m.message = ""
	switch name := key.String(); {
	case name == "ctrl+c" || name == `ctrl+\` || name == "q" && m.prompt == noPrompt:
		return tea.Quit
	case name == "ctrl+z":
		return tea.Suspend
	case name == "ctrl+l":
		return tea.ClearScreen
	case m.helping:
		m.helping = false
	case m.prompt != noPrompt:
		m.edit(key)
		m.refresh()
	case !m.move(name):
		m.command(name)
		m.refresh()
	}
	return nil
}

// move reports whether the key is one that moves the cursor.
func (m *model) move(key string) bool {
	l, rows := m.level(), m.rows.Rows
	step, ok := map[string]int{
		"up": -1, "k": -1, "down": 1, "j": 1, "pgup": -m.room(), "pgdown": m.room(), "home": -len(rows), "end": len(rows),
	}[key]
	if ok && len(rows) > 0 {
		l.cursor = max(min(l.cursor+step, len(rows)-1), 0)
		l.selected = rows[l.cursor].Key
	}
	return ok
}

func (m *model) command(key string) {
	l := m.level()
	switch key {
	case "enter", "right", "l":
		if len(m.rows.Rows) == 0 {
			return
		}
		l.selected = m.rows.Rows[l.cursor].Key
		if below, ok := l.enter(l.selected); ok {
			m.levels = append(m.levels, below)
		}
	case "esc", "left", "h", "backspace":
		if l.filter != "" {
			l.filter = ""
		} else {
			m.levels = m.levels[:max(len(m.levels)-1, 1)]
		}
	case "tab":
		m.open(after(tabs, m.levels[0].by))
	case "shift+tab":
		m.open(tabs[(max(slices.Index(tabs, m.levels[0].by), 0)+len(tabs)-1)%len(tabs)])
	case "1", "2", "3", "4", "5":
		m.open(tabs[key[0]-'1'])
	case "6":
		// Passing a label on the way to another must not change the value.
		m.By = after(m.labels(), m.levels[0].by)
		m.levels = []level{{by: m.By}}
	case "g":
		m.ask(askGrouping)
	case "=":
		m.ask(askCondition)
	case "f", "x":
		m.pickRow(key == "x")
	case "u":
		m.widen()
	case "?":
		m.helping = true
	case "space", "p":
		m.paused = !m.paused
	case "s":
		m.order, l.selected = after(orders, m.order), stacks.Key{}
	case "/":
		m.ask(askName)
	case "v":
		if m.hasSeveralValues() {
			m.weighBy(after(m.all.Values(), m.Value.Main()))
		} else if m.all != nil {
			m.message = "To see waiting, start with --off-cpu, and for other events with -e."
		}
	case "w":
		m.message = text.Printable(save(m.shown, m.all))
	}
}

func (m *model) hasSeveralValues() bool { return m.all != nil && len(m.all.Values()) > 1 }

// after steps through the choices, and wraps around at the end.
func after[T comparable](choices []T, current T) T {
	return choices[(slices.Index(choices, current)+1)%len(choices)]
}
