package wording

import (
	"strings"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks"
)

// Called returns the function whose calls a value counts, if it does.
func Called(a *stacks.About, value stacks.Value) (function string, isCall bool) {
	return strings.CutPrefix(a.Spelling(value), "func:")
}

// IsTracepoint reports whether a value counts the events of a tracepoint.
func IsTracepoint(a *stacks.About, value stacks.Value) bool {
	event, _ := schema.CutModes(a.Spelling(value))
	return strings.Contains(event, ":") && !strings.HasPrefix(event, "func:")
}

// Total is Phrase with what the profile says of the event: 12 calls to vfs_read, 1 kmem:kmalloc event.
func Total(a *stacks.About, value stacks.Value, amount int64) string {
	measure := a.Measure(value)
	number, plural := Amount(measure, float64(amount)), "s"
	if amount == 1 {
		plural = ""
	}
	if function, isCall := Called(a, value); isCall {
		return number + " call" + plural + " to " + function
	}
	if IsTracepoint(a, value) {
		return number + " " + a.Spelling(value) + " event" + plural
	}
	return Phrase(measure, amount)
}

// OtherEvents says what else a set holds and how to see it, or returns "". Who looks at waiting is not told that there is CPU time.
func OtherEvents(s *stacks.Set, shown stacks.Value) string {
	var amounts, listed []string
	var last stacks.Value
	for _, value := range s.Values() {
		switch {
		case value.Of(s.Total) == 0, value == shown.Main(), value == stacks.Wall:
		case value == stacks.CPU && shown.Main() == stacks.OffCPU, (value == stacks.CPU || value == stacks.OffCPU) && shown == stacks.Wall:
		default:
			amount := Total(&s.About, value, value.Of(s.Total))
			amounts, listed, last = append(amounts, amount), append(listed, amount+" (--value "+s.Spelling(value)+")"), value
		}
	}
	switch {
	case len(amounts) == 0:
		return ""
	case len(amounts) > 1:
		return "Also recorded: " + strings.Join(listed, ", ") + "."
	case s.Measure(last).Unit == stacks.Nanoseconds:
		return "There is also " + amounts[0] + ": see --value " + s.Spelling(last) + "."
	}
	return "Also recorded: " + listed[0] + "."
}
