package top

import (
	"slices"
	"strings"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/report"
	"github.com/kprof/kprof/internal/view/stacks"
)

var noCaller = stacks.Key{Name: "[no caller]"}

// level is one step of drilling down, and where the user is in its table.
type level struct {
	by stacks.By
	// What the table is narrowed to, if anything.
	within  stacks.By
	row     stacks.Key
	callees []stacks.Function // whose callers are listed: a call chain, the innermost first

	filter        string
	cursor, first int
	selected      stacks.Key // the row that the cursor follows as the table changes; zero to stay at the top
}

// enter returns the level below a row, if there is one.
func (l *level) enter(key stacks.Key) (level, bool) {
	switch {
	// The callers that a level lists are the waiter's, so a waker's or holder's function has no level below it.
	case key == noCaller || l.showsOtherThread():
		return level{}, false
	case l.by == stacks.ByFunction || l.by == stacks.ByCallSite || l.by == stacks.ByLine || l.by == stacks.ByAddress:
		return level{by: stacks.ByFunction, within: l.within, row: l.row, callees: append(slices.Clone(l.callees), key.Function())}, true
	}
	return level{by: stacks.ByFunction, within: l.by, row: key}, true
}

// showsOtherThread reports whether the rows are the functions of a waker or of a lock's holder.
func (l *level) showsOtherThread() bool {
	return (l.within == schema.LabelWaker || l.within == schema.LabelHolder) && l.row.Name != stacks.None
}

// trail names the steps that led here.
func (l *level) trail() string {
	trail := "Functions"
	if len(l.callees) > 0 {
		trail = "Callers of " + l.callees[0].Name
		for _, caller := range l.callees[1:] {
			trail += " ← " + caller.Name
		}
	}
	if l.within != "" {
		return string(l.within) + " " + l.row.Name + " › " + trail
	}
	return trail
}

func (l *level) tally(set *stacks.Set, value stacks.Value) report.Rows {
	if l.within != "" {
		set = set.Filter(inRow(l.within, l.row))
	}
	rows := report.Rows{Set: set, Value: value, By: stacks.ByFunction}
	switch {
	case len(l.callees) > 0:
		rows.Set = set.Filter(func(stack *stacks.Stack) bool { return l.callerIndex(stack) >= 0 })
		rows.Rows, rows.Heading, rows.SelfOnly = rows.Set.Tally(value, l.byCaller), "CALLER", true
	case l.showsOtherThread():
		rows.Rows, rows.Heading, rows.SelfOnly = set.Tally(value, report.ByWakingFunction), strings.ToUpper(string(l.within))+"'S FUNCTION", true
	case l.within == stacks.ByModule:
		rows.Rows = set.Tally(value, l.belowEntry)
	case l.by == schema.LabelLock:
		rows.By, rows.Rows, rows.SelfOnly = l.by, set.Tally(value, grouping(l.by)), true
	default:
		return report.NewRows(set, value, l.by)
	}
	return rows
}

// belowEntry groups by the module's functions and those that they call, but not those that call it.
func (l *level) belowEntry(stack *stacks.Stack, through func(stacks.Key)) stacks.Key {
	for i, entry := stack.Leaf(), stack.Entry(l.row.Name); i <= entry; i++ {
		through(stack.Frames[i].Key())
	}
	return stack.Frames[stack.Leaf()].Key()
}

func (l *level) byCaller(stack *stacks.Stack, _ func(stacks.Key)) stacks.Key {
	if i := l.callerIndex(stack); i < len(stack.Frames) {
		return stack.Frames[i].Key()
	}
	return noCaller
}

// callerIndex returns the index after the callees in a stack, or -1.
// Only the innermost call of a function that recurs counts, so that a row's callers add up to it.
func (l *level) callerIndex(stack *stacks.Stack) int {
	same := func(frame *stacks.Frame, function stacks.Function) bool { return frame.Function == function }
	first := stack.Leaf()
	for first < len(stack.Frames) && !same(stack.Frames[first], l.callees[0]) {
		first++
	}
	if end := first + len(l.callees); end <= len(stack.Frames) && slices.EqualFunc(stack.Frames[first:end], l.callees, same) {
		return end
	}
	return -1
}
