package stacks

import (
	"cmp"
	"slices"
	"time"

	"github.com/kprof/kprof/internal/schema"
)

// sameStart is how far apart two windows may put the start of one wait, since each reads the wall clock anew.
// Two long waits of one thread always start further apart.
const sameStart = time.Millisecond

// Wait is one wait, or several of about one length that the profile does not tell apart.
type Wait struct {
	*Stack // that has the greatest part of it
	// Start counts from Set.Start, and is negative for a wait that began earlier. It is known only if the set has a timeline.
	Start  time.Duration
	Length time.Duration
	Count  int64
	// IsLong says that the timeline gave the wait a row of its own.
	IsLong bool
}

// Longest returns the waits of OffCPU or Locks, the longest first. The Builder must have kept the label tid,
// or else a wait that spans several rows or profiles is listed in parts.
func (s *Set) Longest(value Value) []Wait {
	var waits []Wait
	var parts []waitPart
	for _, stack := range s.Stacks {
		if stack.Event != value {
			continue
		}
		if !s.HasTimeline() {
			for _, b := range stack.Lengths.buckets {
				waits = append(waits, Wait{Stack: stack, Length: time.Duration(b.low + b.excess/b.count), Count: b.count})
			}
			continue
		}
		tid := stack.Label(schema.LabelTID)
		for _, m := range stack.Moments {
			if m.Length > 0 {
				parts = append(parts, waitPart{Wait{stack, m.Start - m.before, m.before + m.Length, max(m.Count, 1), true}, tid, m.Amount})
			} else if m.Count > 0 {
				waits = append(waits, Wait{stack, m.Start, time.Duration(max(m.Amount/m.Count, m.bucket)), m.Count, false})
			}
		}
	}
	waits = append(waits, joinParts(parts)...)
	slices.SortStableFunc(waits, func(a, b Wait) int { return cmp.Or(cmp.Compare(b.Length, a.Length), cmp.Compare(a.Start, b.Start)) })
	return waits
}

// waitPart is what one row knows of a long wait.
type waitPart struct {
	Wait
	tid    string
	amount int64
}

// joinParts makes one wait of the parts with the same thread and start.
func joinParts(parts []waitPart) []Wait {
	slices.SortStableFunc(parts, func(a, b waitPart) int { return cmp.Or(cmp.Compare(a.tid, b.tid), cmp.Compare(a.Start, b.Start)) })
	var waits []Wait
	var greatest waitPart
	for _, part := range parts {
		if part.tid == "" || part.tid != greatest.tid || part.Start-greatest.Start >= sameStart {
			waits, greatest = append(waits, part.Wait), part
			continue
		}
		wait := &waits[len(waits)-1]
		wait.Length, wait.Count = max(wait.Length, part.Length), max(wait.Count, part.Count)
		// Only the last window of a wait can know its waker.
		if hasWaker := part.Waker != nil; hasWaker && greatest.Waker == nil || hasWaker == (greatest.Waker != nil) && part.amount > greatest.amount {
			wait.Stack, greatest = part.Stack, part
		}
	}
	return waits
}
