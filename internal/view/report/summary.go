package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/wording"
)

const (
	summaryItems = 5
	summaryName  = 48
	summaryWidth = 100
	summaryLabel = len("Top functions: ")
)

// summary collects the lines of WriteSummary.
type summary struct{ lines []string }

// WriteSummary writes a few lines that name the top modules, functions and waits, split the time by context,
// and say what the kworkers did. Each other event has a paragraph of its own.
func WriteSummary(w io.Writer, p *profile.Profile) error {
	// A summary is of leaves and labels, and a deep recursion in full would double the memory of its recording.
	sum := stacks.NewBuilder()
	sum.LimitDepth(256)
	sum.OnlyFunctions = true
	if err := sum.Add(p); err != nil {
		return err
	}
	set := sum.Set()
	var s summary
	others := slices.DeleteFunc(set.Values(), func(value stacks.Value) bool { return !isOtherEvent(value) })
	if len(others) > 0 && set.Has(stacks.CPU) {
		s.lines = append(s.lines, wording.Headline(set, stacks.CPU))
	}
	byFunction := selfOnly(stacks.ByFunction.Grouping())
	s.top("Top modules:", set, stacks.CPU, stacks.ByModule.Grouping())
	s.top("Top functions:", set, stacks.CPU, byFunction)
	s.top("Top waits:", set.Filter(func(stack *stacks.Stack) bool { return stack.Runnable == 0 }), stacks.OffCPU, byWaiter)
	s.top("Preempted in:", set.Filter(func(stack *stacks.Stack) bool { return stack.Runnable > 0 }), stacks.OffCPU, byFunction)
	s.add("Contexts:", wording.Contexts(set))
	if remark := cmp.Or(wording.CausesFound(&set.About), wording.SuggestCauses(set)); remark != "" {
		s.lines = append(s.lines, remark)
	}
	for _, value := range others {
		s.event(set, value)
	}
	return writeLines(w, s.lines)
}

func (s *summary) event(set *stacks.Set, value stacks.Value) {
	if len(s.lines) > 0 {
		s.lines = append(s.lines, "")
	}
	s.lines = append(s.lines, wording.Headline(set, value))
	switch value {
	case stacks.Locks:
		s.top("Top locks:", set, value, ByLock)
		s.top("Top holders:", held(set), value, stacks.By(schema.LabelHolder).Grouping())
	case stacks.Allocs:
		s.top("Top caches:", set, value, bySlab.Grouping())
	}
	s.top("Top modules:", set, value, stacks.ByModule.Grouping())
	if _, isCall := wording.Called(&set.About, value); isCall {
		s.top("Top callers:", set, value, byCallingFunction)
	} else {
		s.top("Top functions:", set, value, selfOnly(stacks.ByFunction.Grouping()))
	}
	if wording.IsTracepoint(&set.About, value) {
		s.top("Top users:", set, value, byAsker)
	}
	s.lines = append(s.lines, noteLines(Terminal{Width: summaryWidth}, notes(set, value))...)
}

// top lists the heaviest rows of a grouping: waits by their time, and all else by its share.
func (s *summary) top(label string, set *stacks.Set, value stacks.Value, group stacks.Grouping) {
	var items []string
	for _, row := range set.Tally(value, group) {
		if len(items) == summaryItems || value.Of(row.Self) == 0 {
			break
		}
		item, amount := text.Clip(row.Name, summaryName), wording.Percent(set.Share(value, row.Self))
		if row.Function().InKernel() {
			item += " [" + row.Module + "]"
		}
		if value.IsWaiting() {
			amount = wording.Amount(set.Measure(value), float64(value.Of(row.Self)))
		}
		items = append(items, item+" "+amount)
	}
	s.add(label, items)
}

func (s *summary) add(label string, items []string) {
	for _, line := range text.Wrap(items, ", ", summaryWidth-summaryLabel) {
		s.lines = append(s.lines, text.Pad(label, summaryLabel)+line)
		label = ""
	}
}

// ByLock groups waits by their lock, or for one with no name by its kind and the function that wanted it.
func ByLock(stack *stacks.Stack, _ func(stacks.Key)) stacks.Key {
	found, caller := lockAndCaller(stack, nil)
	return stacks.Key{Name: nameOfLock(found.lock, found.kind, caller.Name)}
}

// byAsker groups by the process and its own function, since a tracepoint always fires in the same few places.
func byAsker(stack *stacks.Stack, _ func(stacks.Key)) stacks.Key {
	found, _ := asker(stack, nil)
	return stacks.Key{Name: strings.TrimSpace(found.Process + " " + found.Name)}
}

func byCallingFunction(stack *stacks.Stack, _ func(stacks.Key)) stacks.Key {
	return selfOnly(stacks.ByCallSite.Grouping())(stack, nil).Function().Key()
}

// byWaiter groups waits by the innermost function of the charged module. The leaf would say little,
// since most waits end in the same few functions of the core kernel.
func byWaiter(stack *stacks.Stack, _ func(stacks.Key)) stacks.Key {
	answer, _ := lastFunction(stack, []string{stack.Module})
	return answer.Key()
}

func selfOnly(group stacks.Grouping) stacks.Grouping {
	return func(stack *stacks.Stack, _ func(stacks.Key)) stacks.Key { return group(stack, func(stacks.Key) {}) }
}

func writeLines(w io.Writer, lines []string) error {
	for _, line := range lines {
		if _, err := fmt.Fprintln(w, line); err != nil {
			return err
		}
	}
	return nil
}
