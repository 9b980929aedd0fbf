package top

import (
	"slices"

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
	name    string
	callees []stacks.Function // whose callers are listed: a call chain, the innermost first

	filter        string
	cursor, first int
	selected      stacks.Key // the row that the cursor follows as the table changes; zero to stay at the top
}

// enter returns the level below a row, if there is one.
func (l *level) enter(key stacks.Key) (level, bool) {
	switch {
	// The callers that a level lists are the waiter's, so a waker's function has no level below it.
	case key == noCaller || l.within == schema.LabelWaker && l.name != stacks.None:
		return level{}, false
	case l.by == stacks.ByFunction || l.by == stacks.ByCallSite:
		return level{by: stacks.ByFunction, within: l.within, name: l.name, callees: append(slices.Clone(l.callees), key.Function())}, true
	}
	return level{by: stacks.ByFunction, within: l.by, name: key.Name}, true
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
		return string(l.within) + " " + l.name + " › " + trail
	}
	return trail
}

func (l *level) tally(set *stacks.Set, value stacks.Value) report.Rows {
	if l.within != "" {
		group, wanted := l.within.Grouping(), stacks.Key{Name: l.name}
		set = set.Filter(func(stack *stacks.Stack) (found bool) {
			self := group(stack, func(key stacks.Key) { found = found || key == wanted })
			return found || self == wanted
		})
	}
	rows := report.Rows{Set: set, Value: value, By: stacks.ByFunction}
	switch {
	case len(l.callees) > 0:
		rows.Set = set.Filter(func(stack *stacks.Stack) bool { return l.callerIndex(stack) >= 0 })
		rows.Rows, rows.Heading, rows.SelfOnly = rows.Set.Tally(value, l.byCaller), "CALLER", true
	case l.within == schema.LabelWaker && l.name != stacks.None:
		rows.Rows, rows.Heading, rows.SelfOnly = set.Tally(value, report.ByWakingFunction), "WAKER'S FUNCTION", true
	case l.within == stacks.ByModule:
		rows.Rows = set.Tally(value, l.belowEntry)
	default:
		return report.NewRows(set, value, l.by)
	}
	return rows
}

// belowEntry groups by the module's functions and those that they call, but not those that call it.
func (l *level) belowEntry(stack *stacks.Stack, through func(stacks.Key)) stacks.Key {
	for i, entry := stack.Leaf(), stack.Entry(l.name); i <= entry; i++ {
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
