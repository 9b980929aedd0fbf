package top

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/report"
	"github.com/kprof/kprof/internal/view/stacks"
)

// narrowing is a filter that was added from the keyboard: a condition that was typed, or else a row to keep or to hide.
type narrowing struct {
	condition *stacks.Condition
	by        stacks.By
	row       stacks.Key
	hide      bool
}

func (n narrowing) String() string {
	verb := "only"
	if n.hide {
		verb = "no"
	}
	return fmt.Sprint(verb, " ", n.by, " ", cmp.Or(n.row.CallSite, n.row.Source(), n.row.Name))
}

// grouping is By.Grouping, except that it tells locks with no name apart.
func grouping(by stacks.By) stacks.Grouping {
	if by != schema.LabelLock {
		return by.Grouping()
	}
	return func(stack *stacks.Stack, through func(stacks.Key)) stacks.Key {
		if stack.Event != stacks.Locks {
			return stacks.Key{Name: stacks.None}
		}
		return report.ByLock(stack, through)
	}
}

// inRow returns a test for the stacks that count in a row's total.
func inRow(by stacks.By, row stacks.Key) func(*stacks.Stack) bool {
	group := grouping(by)
	return func(stack *stacks.Stack) (found bool) {
		self := group(stack, func(key stacks.Key) { found = found || key == row })
		return found || self == row
	}
}

// filter is the command line's, with the conditions that were typed.
func (m *model) filter() stacks.Filter {
	filter := m.Filter
	for _, n := range m.narrowings {
		if n.condition != nil {
			filter.AddWhere(*n.condition)
		}
	}
	return filter
}

// narrow applies every filter to a whole set.
func (m *model) narrow(set *stacks.Set) *stacks.Set {
	for _, n := range m.narrowings {
		if n.condition == nil {
			isIn := inRow(n.by, n.row)
			set = set.Filter(func(stack *stacks.Stack) bool { return isIn(stack) != n.hide })
			set.Whole = set.Total
		}
	}
	filter := m.filter()
	return filter.Apply(set)
}

// labelsInUse lists what the tables and filters read. Any other label would split stacks for nothing, at each refresh.
func (m *model) labelsInUse() []string {
	labels := []string{string(m.levels[0].by)}
	for _, n := range m.narrowings {
		labels = append(labels, string(n.by))
	}
	for _, condition := range m.filter().Where {
		labels = append(labels, condition.Label)
	}
	if label, ok := m.typedLabel(); ok {
		labels = append(labels, label)
	}
	if m.Filter.Native {
		labels = append(labels, stacks.NativeFrames)
	}
	return labels
}

// pickRow keeps only the row under the cursor, or hides it.
func (m *model) pickRow(hide bool) {
	l := m.level()
	if len(m.rows.Rows) == 0 {
		return
	}
	next := narrowing{by: l.by, row: m.rows.Rows[l.cursor].Key, hide: hide}
	if next.row == noCaller || l.showsOtherThread() {
		m.message = "This row is no part of the stacks that are weighed, so it cannot filter them."
	} else if !slices.Contains(m.narrowings, next) {
		m.narrowings = append(m.narrowings, next)
	}
}

// addCondition takes what was typed, as --where does.
func (m *model) addCondition(typed string) {
	condition, err := stacks.ParseCondition(typed)
	if err == nil {
		err = stacks.CheckLabel(condition.Label, stacks.Recordable())
	}
	if err != nil {
		m.message = err.Error()
		return
	}
	m.narrowings = append(m.narrowings, narrowing{condition: &condition})
}

// widen takes back the last filter, and after those from the keyboard the command line's.
func (m *model) widen() {
	switch {
	case len(m.narrowings) > 0:
		m.narrowings = m.narrowings[:len(m.narrowings)-1]
	case m.Filter.IsZero():
		m.message = "There is no filter to undo."
	default:
		m.Filter = stacks.Filter{Native: m.Filter.Native}
	}
}
