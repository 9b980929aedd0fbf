package flame

import (
	"cmp"
	"slices"
	"time"

	"github.com/kprof/kprof/internal/view/stacks"
)

// pageTimeline lets a page draw its heat map. page/timeline.js reads it, and the tracks' moments.
type pageTimeline struct {
	Step   time.Duration `json:"step"`
	From   time.Duration `json:"from"` // since the recording began
	To     time.Duration `json:"to"`
	Origin int64         `json:"origin"` // when it began, in milliseconds since 1970
	Stalls []stall       `json:"stalls,omitempty"`
}

// addTimeline says when each stack of a filtered set ran. Call it once the page has its tracks.
func (p *page) addTimeline(set, unfiltered *stacks.Set) {
	from, to := set.Filtered.From, min(cmp.Or(set.Filtered.To, set.Span()), set.Span())
	if from >= to {
		return
	}
	p.Timeline = &pageTimeline{Step: set.TimeStep, From: from.Truncate(set.TimeStep), To: to, Origin: set.Start.UnixMilli()}
	for _, t := range p.Tracks {
		for i := range t.Amounts {
			t.addMoments(t.First+i, p.members[t.First+i], set)
		}
	}
	p.Timeline.Stalls = p.findStalls(unfiltered)
}

// addMoments encodes one of the page's stacks. It is called for each of the track's, in order.
//
// Moments gets the number of steps in which the stack has anything, and three numbers for each: the steps since the one
// before, its count, and by how much its amount exceeds that count's worth. For samples that is 0, which is short to write.
// Spans gets five numbers for each long wait: the stack, the wait's start and length, its amount and its count.
func (t *track) addMoments(index int, members []*stacks.Stack, set *stacks.Set) {
	type total struct{ step, amount, count int64 }
	var totals []total
	from, to := set.Filtered.From, cmp.Or(set.Filtered.To, time.Duration(1<<62))
	for _, stack := range members {
		if !t.has(stack) {
			continue
		}
		for _, m := range stack.Moments {
			start, amount, count := max(m.Start, from), m.Within(from, to), t.count(m.Count, m.Samples)
			switch {
			case t.value == stacks.Samples:
				amount = m.Samples
			case t.value.Main() != t.value:
				amount = m.Count
			case t.value == stacks.Wall && stack.CPUOnly.On > 0:
				// The moments do not say which of them come from profiles with no waits. Like --from, leave them all out.
				continue
			case m.Length > 0:
				t.Spans = append(t.Spans, int64(index), int64(start), int64(min(m.End(), to)-start), amount, count)
				continue
			}
			totals = append(totals, total{int64(start / set.TimeStep), amount, count})
		}
	}
	slices.SortFunc(totals, func(a, b total) int { return cmp.Compare(a.step, b.step) })
	head := len(t.Moments)
	t.Moments = append(t.Moments, 0)
	var previous int64
	for i, next := range totals {
		if i == 0 || next.step != previous {
			t.Moments = append(t.Moments, next.step-previous, 0, 0)
			t.Moments[head]++
		}
		last := t.Moments[len(t.Moments)-2:]
		last[0], last[1], previous = last[0]+next.count, last[1]+next.amount-next.count*int64(t.Worth), next.step
	}
}
