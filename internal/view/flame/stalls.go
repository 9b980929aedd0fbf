package flame

import (
	"cmp"
	"slices"
	"time"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/report"
	"github.com/kprof/kprof/internal/view/stacks"
)

const (
	// maxStalls is how many of the longest stalls of each event a page has.
	maxStalls = 2000
	// Two waits are of about one length if neither is more than this many times the other.
	likeFactor = 4
)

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

// thread tells threads apart, by their IDs where the profile has them.
type thread struct{ tid, name string }

func threadOf(stack *stacks.Stack) thread {
	if tid := stack.Label(schema.LabelTID); tid != "" {
		return thread{tid: tid}
	}
	return thread{name: cmp.Or(stack.Label(schema.LabelThread), stack.Process)}
}

// habits say how one thread spent its time.
type habits struct {
	busy    time.Duration   // on a CPU, or in waits too short to have a length of their own
	lengths []time.Duration // of its long waits, sorted
	before  []time.Duration // before[i] is the sum of lengths[:i]
}

func learnHabits(set *stacks.Set) map[thread]*habits {
	threads := map[thread]*habits{}
	for _, stack := range set.Stacks {
		if stack.Event != stacks.OffCPU && (stack.Event != stacks.CPU || set.Event.Unit != stacks.Nanoseconds) {
			continue
		}
		key := threadOf(stack)
		if threads[key] == nil {
			threads[key] = &habits{before: []time.Duration{0}}
		}
		h := threads[key]
		for _, m := range stack.Moments {
			if m.Length > 0 {
				h.lengths = append(h.lengths, m.Length)
			} else {
				h.busy += time.Duration(m.Amount)
			}
		}
	}
	for _, h := range threads {
		slices.Sort(h.lengths)
		for i, length := range h.lengths {
			h.before = append(h.before, h.before[i]+length)
		}
	}
	return threads
}

// isStall reports whether the thread spent more time running and in far shorter waits than in waits of about this length.
// So the sleeps of an idle or a periodic thread are no stalls. Far longer waits count on neither side, so that a thread
// that is idle for a while still has stalls while it works.
func (h *habits) isStall(length time.Duration) bool {
	shorter, _ := slices.BinarySearch(h.lengths, length/likeFactor)
	longer, _ := slices.BinarySearch(h.lengths, min(length, 1<<60)*likeFactor)
	return h.busy+h.before[shorter] > h.before[longer]-h.before[shorter]
}

// findStalls lists the page's stalls, the longest first. Habits are learnt from all stacks, so no filter makes a stall or hides one.
// Nobody waits for a lock out of idleness, so every long wait for one is a stall.
func (p *page) findStalls(unfiltered *stacks.Set) []stall {
	threads := learnHabits(unfiltered)
	var all []stall
	for index, t := range p.Tracks {
		if !t.value.IsWaiting() || t.value.Main() != t.value {
			continue
		}
		var found []stall
		for i, members := range p.members {
			for _, stack := range members {
				for _, m := range stack.Moments {
					if m.Length > 0 && t.has(stack) && (t.value == stacks.Locks || threads[threadOf(stack)].isStall(m.Length)) {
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
		return a.Length == b.Length && a.Start == b.Start && threadOf(a.source) == threadOf(b.source)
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
