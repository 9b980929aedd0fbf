package flame

import (
	"cmp"
	"slices"
	"time"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/report"
	"github.com/kprof/kprof/internal/view/stacks"
)

// maxStalls is how many of the longest stalls of each event a page has.
const maxStalls = 2000

// stall is a long wait that stands out. The heat map marks it, because amounts alone cannot show it:
// a thread that always waits has the same off-CPU time in every cell, whether in one wait or in fifty.
type stall struct {
	Stack  int           `json:"stack"`
	Track  int           `json:"track"`
	Start  time.Duration `json:"start"`
	Length time.Duration `json:"length"`
	Text   string        `json:"text"`

	source *stacks.Stack
	amount int64
}

// findStalls lists the page's stalls, the longest first.
func (p *page) findStalls(unfiltered *stacks.Set) []stall {
	habits := unfiltered.Habits()
	var all []stall
	for index, t := range p.Tracks {
		if !t.value.IsWaiting() || t.value.Main() != t.value {
			continue
		}
		var found []stall
		for i, members := range p.members {
			for _, stack := range members {
				for _, m := range stack.Moments {
					if m.Length > 0 && t.has(stack) && habits.IsStall(stack, m.Length) {
						found = append(found, stall{Stack: i, Track: index, Start: m.Start, Length: m.Length, source: stack, amount: m.Amount})
					}
				}
			}
		}
		all = append(all, longestOf(found)...)
	}
	slices.SortStableFunc(all, func(a, b stall) int { return cmp.Compare(b.Length, a.Length) })
	return all
}

// longestOf keeps and describes the longest stalls. A wait that several stacks share is kept once, under the one with most of it.
func longestOf(found []stall) []stall {
	slices.SortStableFunc(found, func(a, b stall) int {
		return cmp.Or(cmp.Compare(b.Length, a.Length), cmp.Compare(a.Start, b.Start), cmp.Compare(b.amount, a.amount))
	})
	found = slices.CompactFunc(found, func(a, b stall) bool {
		return a.Length == b.Length && a.Start == b.Start && a.source.Thread() == b.source.Thread()
	})
	found = found[:min(len(found), maxStalls)]
	for i := range found {
		found[i].Text = describeWait(found[i].source)
	}
	return found
}

// describeWait says who waited, where, and for whom.
func describeWait(stack *stacks.Stack) string {
	text := cmp.Or(stack.Label(schema.LabelThread), stack.Process) + " in " + report.WaitingFunction(stack).Name + " " + topName(stack)
	if stack.Waker != nil {
		marker, other := stack.Link()
		text += ", " + marker[1:len(marker)-1] + " " + other + " in " + report.ByWakingFunction(stack, nil).Name
	}
	return text
}
