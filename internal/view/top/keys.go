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
	case name == "ctrl+c" || name == `ctrl+\` || name == "q" && !m.typing:
		return tea.Quit
	case name == "ctrl+z":
		return tea.Suspend
	case name == "ctrl+l":
		return tea.ClearScreen
	case m.typing:
		m.editFilter(key)
		m.retally()
	case !m.move(name):
		m.command(name)
		m.retally()
	}
	return nil
}

func (m *model) editFilter(key tea.KeyPressMsg) {
	l := m.level()
	switch key.String() {
	case "enter", "up", "down":
		m.typing = false
	case "esc":
		m.typing, l.filter = false, ""
	case "backspace":
		runes := []rune(l.filter)
		l.filter = string(runes[:max(len(runes)-1, 0)])
	default:
		l.filter += text.Printable(key.Text)
	}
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
		m.levels = []level{{by: after(tabs, m.levels[0].by, 1)}}
	case "shift+tab":
		m.levels = []level{{by: tabs[(max(slices.Index(tabs, m.levels[0].by), 0)+len(tabs)-1)%len(tabs)]}}
	case "1", "2", "3", "4", "5":
		m.levels = []level{{by: tabs[key[0]-'1']}}
	case "6":
		m.levels = []level{{by: after(stacks.ByLabels, m.levels[0].by, 1)}}
	case "space", "p":
		if m.paused = !m.paused; !m.paused {
			m.catchUp()
		}
	case "s":
		m.order, l.selected = after(orders, m.order, 1), stacks.Key{}
	case "/":
		m.typing = true
	case "v":
		if m.set != nil && m.set.HasOffCPU {
			m.Value = after(m.set.Values(), m.Value, 1)
		} else {
			m.message = "To see waiting, start with --off-cpu."
		}
	case "w":
		m.message = text.Printable(save(m.shown, m.set))
	}
}

// after steps through the choices, and wraps around at the end.
func after[T comparable](choices []T, current T, steps int) T {
	return choices[(slices.Index(choices, current)+steps)%len(choices)]
}
