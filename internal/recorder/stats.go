package recorder

import (
	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/unwind"
)

// Stats says how a window went.
type Stats struct {
	Samples uint64
	Lost    event.Losses
	Workers event.WorkerTime
	// UserStacks counts the samples and waits that had a user stack, by how its walk ended.
	UserStacks [unwind.OutcomeCount]uint64
	// InKernel is how many of those the BPF program finished.
	InKernel uint64
}

// AllUserStacks is the sum of UserStacks.
func (s *Stats) AllUserStacks() (total uint64) {
	for _, count := range s.UserStacks {
		total += count
	}
	return total
}

// CompleteStacks returns how many user stacks were unwound to their end.
func (s *Stats) CompleteStacks() uint64 { return s.UserStacks[unwind.Complete] }

// CommonestFailure names the commonest reason for an incomplete user stack, or returns "" if all are complete.
func (s *Stats) CommonestFailure() string {
	var commonest string
	var most uint64
	for i, count := range s.UserStacks {
		if outcome := unwind.Outcome(i); outcome != unwind.Complete && count > most {
			commonest, most = outcome.String(), count
		}
	}
	return commonest
}
