package wording

import (
	"time"

	"github.com/kprof/kprof/internal/view/stacks"
)

// Warnings lists what is known to be missing from the profiles: a line for each cause of loss with its amounts
// added up, one for losses that no warning explains, and then every other warning once.
func Warnings(a *stacks.About) []string {
	var lines []string
	samples, offCPU := a.Losses()
	for _, loss := range samples {
		lost := Commas(loss.Amount) + stacks.SamplesLost
		if loss.Amount == 1 {
			lost = "1 sample was lost"
		}
		lines = append(lines, lost+reason(loss))
	}
	for _, loss := range offCPU {
		lines = append(lines, time.Duration(loss.Amount).String()+stacks.OffCPULost+reason(loss))
	}
	others, leftOut := a.OtherWarnings()
	lines = append(lines, others...)
	const where = " left out; go tool pprof -comments FILE prints all of a file's"
	switch {
	case leftOut == 1:
		lines = append(lines, "1 more warning is"+where)
	case leftOut > 1:
		lines = append(lines, Commas(int64(leftOut))+" more warnings are"+where)
	}
	return lines
}

func reason(loss stacks.Loss) string {
	if loss.Reason == "" {
		return ""
	}
	return stacks.Because + loss.Reason
}
