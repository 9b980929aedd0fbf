package stacks

import (
	"cmp"
	"slices"
	"time"

	"github.com/kprof/kprof/internal/schema"
)

// Two waits are of about one length if neither is more than this many times the other.
const likeFactor = 4

// Thread tells threads apart, by their IDs where the profile has them.
type Thread struct{ tid, name string }

// Thread returns the thread that ran or waited.
func (l Labels) Thread() Thread {
	if tid := l.Label(schema.LabelTID); tid != "" {
		return Thread{tid: tid}
	}
	return Thread{name: cmp.Or(l.Label(schema.LabelThread), l.Process)}
}

// Habits say how each thread of a timeline spent its time, which tells its stalls from its usual waits.
type Habits map[Thread]*habit

type habit struct {
	busy    time.Duration   // on a CPU, or in waits too short to have a length of their own
	lengths []time.Duration // of its long waits, sorted
	before  []time.Duration // before[i] is the sum of lengths[:i]
}

// Habits measures every thread. Call it on an unfiltered set, so that no filter makes a stall or hides one.
func (s *Set) Habits() Habits {
	threads := Habits{}
	for _, stack := range s.Stacks {
		if stack.Event != OffCPU && (stack.Event != CPU || s.Event.Unit != Nanoseconds) {
			continue
		}
		key := stack.Thread()
		if threads[key] == nil {
			threads[key] = &habit{before: []time.Duration{0}}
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

// IsStall reports whether a long wait stands out: its thread spent more time running and in far shorter waits than in waits
// of about this length. So the sleeps of an idle or a periodic thread are no stalls. Far longer waits count on neither side,
// so that a thread that is idle for a while still has stalls while it works. Every long wait for a lock is a stall.
func (threads Habits) IsStall(stack *Stack, length time.Duration) bool {
	if stack.Event == Locks {
		return true
	}
	h := threads[stack.Thread()]
	if h == nil {
		return false
	}
	shorter, _ := slices.BinarySearch(h.lengths, length/likeFactor)
	longer, _ := slices.BinarySearch(h.lengths, min(length, 1<<60)*likeFactor)
	return h.busy+h.before[shorter] > h.before[longer]-h.before[shorter]
}
