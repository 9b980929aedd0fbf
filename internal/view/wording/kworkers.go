package wording

import (
	"fmt"
	"time"

	"github.com/kprof/kprof/internal/view/stacks"
)

// Kworker time is worth a remark when it reaches both of these: a length, and a share of the profile's CPU time.
const (
	muchTime  = 50 * time.Millisecond
	muchShare = 0.1
)

// CausesFound says for how much of the kworkers' time a cause was found, or returns "" if none was looked for.
func CausesFound(a *stacks.About) string {
	if a.Kworkers.Followed == 0 {
		return ""
	}
	return fmt.Sprintf("A cause was found for %s of all kworker time (%s).", Percent(a.Kworkers.CausedShare()), length(a.Kworkers.Followed))
}

// SuggestCauses says how much kworker time a recording without --causes left out or holds, or returns "" if that is little.
func SuggestCauses(s *stacks.Set) string {
	all := s.Kworkers.Time
	if s.Kworkers.HasCauses || !s.Has(stacks.CPU) || s.Event.Unit != stacks.Nanoseconds || all < muchTime || float64(all) < muchShare*float64(s.Total.On) {
		return ""
	}
	held := s.Filter((*stacks.Stack).InKworker).Total
	if leftOut := all - time.Duration(held.On); leftOut > all/2 {
		return fmt.Sprintf("Left out: %s of CPU time in kworkers. --causes adds the part that they did for the target.", length(leftOut))
	}
	return fmt.Sprintf("%s (%s) ran in kworkers. --causes charges that work to whoever asked for it.",
		length(time.Duration(held.On)), Percent(s.Share(stacks.CPU, held)))
}
