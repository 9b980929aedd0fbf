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

	recent []*profile.Profile // the last window's worth, also while paused
	// behind says that recent has changed since it was last added up, and summing that it is being.
	behind, summing bool
	sum                         // of what is on the screen; zero until the first profile has come
	set             *stacks.Set // what the filters leave of it
	rows            report.Rows
	contexts        string // shown while there is no trail

	levels                 []level // never empty; the last is on the screen
	narrowings             []narrowing
	order                  order
	paused, ended, helping bool
	message                string
	failure                error // ends the program

	prompt prompt
	typed  string
	choice int // the index of the cursor among the prompt's choices
}

func newModel(o Options) *model {
	return &model{Options: o, levels: []level{{by: cmp.Or(o.By, stacks.ByModule)}}, order: orders[0]}
}

// open shows a grouping's table, and from then on the table no longer follows the value.
func (m *model) open(by stacks.By) {
	m.By, m.levels = by, []level{{by: by}}
	// A label that only one event has would be empty under any other.
	if value := by.Value(); value != "" && m.set != nil && m.set.Has(value) && m.Value.Main() != value && (m.Value != stacks.Wall || value != stacks.OffCPU) {
		m.Value = value
	}
}

// weighBy changes the value. The table follows it, unless the user has chosen one.
func (m *model) weighBy(value stacks.Value) {
	m.Value = value
	if by := openingTable(m.all, value); m.By == "" && by != m.levels[0].by {
		m.levels = []level{{by: by}}
	}
}

func (m *model) level() *level { return &m.levels[len(m.levels)-1] }

// Init has nothing to start: profiles come as messages.
func (m *model) Init() tea.Cmd { return nil }

// Update takes a key, a new profile, a sum of profiles or a new size.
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
		m.behind = true
	case sum:
		m.summing = false
		if m.paused {
			m.behind = true
		} else if m.take(message) {
			m.refresh()
		}
	case notice:
		m.message = text.Printable(string(message))
	case ended:
		m.ended = true
	}
	if m.failure != nil {
		return m, tea.Quit
	}
	if m.behind && !m.summing && !m.paused && command == nil {
		// With frequent events, adding up takes long enough to hold up the keys, so it is done beside them.
		profiles, labels := m.recent, m.labelsInUse()
		m.behind, m.summing, command = false, true, func() tea.Msg { return addUp(profiles, labels) }
	}
	m.scroll()
	return m, command
}

// sum is some profiles, added up with some labels.
type sum struct {
	shown []*profile.Profile
	kept  []string
	all   *stacks.Set
	err   error
}

func addUp(profiles []*profile.Profile, labels []string) sum {
	all, err := stacks.FromKeeping(func(label string) bool { return slices.Contains(labels, label) }, profiles...)
	return sum{profiles, labels, all, err}
}

// take makes a sum the one on the screen, and reports whether it could.
func (m *model) take(next sum) bool {
	if next.err != nil {
		m.message = next.err.Error()
		return false
	}
	isFirst := m.all == nil
	m.sum = next
	if isFirst {
		m.failure = m.chooseValue(m.all)
		m.weighBy(m.Value)
	}
	return true
}

// refresh filters the shown profiles again. It adds them up again only if another label is needed.
func (m *model) refresh() {
	if m.all == nil {
		return
	}
	needed := m.labelsInUse()
	if slices.ContainsFunc(needed, func(label string) bool { return !slices.Contains(m.kept, label) }) && !m.take(addUp(m.shown, needed)) {
		return
	}
	m.set = m.narrow(m.all)
	m.contexts = describeContexts(m.set)
	m.retally()
}

// retally computes the rows again, and keeps the cursor on the row that it was on.
func (m *model) retally() {
	l := m.level()
	m.rows = l.tally(m.set, m.Value)
	rows := slices.DeleteFunc(m.rows.Rows, func(row *stacks.Row) bool {
		return !strings.Contains(strings.ToLower(cmp.Or(row.CallSite, row.Name)+" "+row.Source()+" "+row.Function().Home()), strings.ToLower(l.filter))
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
