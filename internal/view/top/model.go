package top

import (
	"cmp"
	"math"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/view/report"
	"github.com/kprof/kprof/internal/view/stacks"
)

type order string

var (
	tabs   = []stacks.By{stacks.ByModule, stacks.BySubsystem, stacks.ByFunction, stacks.ByProcess, stacks.ByCallSite}
	orders = []order{"self", "total", "name"}
)

// model is the state of the screen.
type model struct {
	Options
	height int

	recent   []*profile.Profile // the last window's worth, also while paused
	shown    []*profile.Profile
	set      *stacks.Set // their sum; nil until the first has come
	rows     report.Rows
	contexts string // shown while there is no trail

	levels  []level // never empty; the last is on the screen
	order   order
	paused  bool
	ended   bool
	typing  bool // the filter
	message string
}

func newModel(o Options) *model {
	return &model{Options: o, levels: []level{{by: o.By}}, order: orders[0]}
}

func (m *model) level() *level { return &m.levels[len(m.levels)-1] }

// Init has nothing to start: profiles come as messages.
func (m *model) Init() tea.Cmd { return nil }

// Update takes a key, a new profile or a new size.
func (m *model) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	var command tea.Cmd
	switch message := message.(type) {
	case tea.KeyPressMsg:
		command = m.press(message)
	case tea.WindowSizeMsg:
		m.Width, m.height = message.Width, message.Height
	case *profile.Profile:
		keep := max(int(math.Round(float64(m.Window)/float64(m.Interval))), 1)
		m.recent = append(slices.Clone(m.recent[max(len(m.recent)+1-keep, 0):]), message)
		if !m.paused {
			m.catchUp()
		}
	case notice:
		m.message = text.Printable(string(message))
	case ended:
		m.ended = true
	}
	m.scroll()
	return m, command
}

func (m *model) catchUp() {
	if len(m.recent) == 0 {
		return
	}
	set, err := stacks.From(m.recent...)
	if err != nil {
		m.message = err.Error()
		return
	}
	set = m.Filter.Apply(set)
	m.shown, m.set, m.contexts = m.recent, set, describeContexts(set)
	m.retally()
}

// retally computes the rows again, and keeps the cursor on the row that it was on.
func (m *model) retally() {
	if m.set == nil {
		return
	}
	l := m.level()
	m.rows = l.tally(m.set, m.Value)
	rows := slices.DeleteFunc(m.rows.Rows, func(row *stacks.Row) bool {
		return !strings.Contains(strings.ToLower(cmp.Or(row.CallSite, row.Name)+" "+row.Function().Home()), strings.ToLower(l.filter))
	})
	switch m.order {
	case "total":
		slices.SortStableFunc(rows, func(a, b *stacks.Row) int { return cmp.Compare(m.Value.Of(b.Total), m.Value.Of(a.Total)) })
	case "name":
		slices.SortStableFunc(rows, func(a, b *stacks.Row) int { return cmp.Compare(a.Name, b.Name) })
	}
	m.rows.Rows = rows
	l.cursor = max(slices.IndexFunc(rows, func(row *stacks.Row) bool { return row.Key == l.selected }), 0)
}

// scroll keeps the cursor in sight.
func (m *model) scroll() {
	l, room := m.level(), m.room()
	l.first = max(min(l.first, l.cursor, len(m.rows.Rows)-room), l.cursor-room+1, 0)
}
