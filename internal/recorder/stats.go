package recorder

import "github.com/kprof/kprof/internal/unwind"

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
