package report

import (
	"cmp"
	"fmt"
	"io"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/wording"
)

const (
	summaryItems = 5
	summaryName  = 48
	summaryWidth = 100
	summaryLabel = len("Top functions: ")
)

// WriteSummary writes a few lines that name the top modules, functions and waits, split the time by context,
// and say what the kworkers did.
func WriteSummary(w io.Writer, p *profile.Profile) error {
	set, err := stacks.FromKeeping(nil, p)
	if err != nil {
		return err
	}
	share := func(value stacks.Value, row *stacks.Row) string { return wording.Percent(set.Share(value, row.Self)) }
	waited := func(value stacks.Value, row *stacks.Row) string {
		return wording.Amount(set.Measure(value), float64(row.Self.Off))
	}
	var lines []string
	add := func(label string, items []string) {
		for _, line := range text.Wrap(items, ", ", summaryWidth-summaryLabel) {
			lines = append(lines, text.Pad(label, summaryLabel)+line)
			label = ""
		}
	}
	blocked := set.Filter(func(stack *stacks.Stack) bool { return stack.Runnable == 0 })
	runnable := set.Filter(func(stack *stacks.Stack) bool { return stack.Runnable > 0 })
	for _, part := range []struct {
		label  string
		set    *stacks.Set
		value  stacks.Value
		group  stacks.Grouping
		amount func(stacks.Value, *stacks.Row) string
	}{
		{"Top modules:", set, stacks.CPU, stacks.ByModule.Grouping(), share},
		{"Top functions:", set, stacks.CPU, selfOnly(stacks.ByFunction.Grouping()), share},
		{"Top waits:", blocked, stacks.OffCPU, byWaiter, waited},
		{"Preempted in:", runnable, stacks.OffCPU, selfOnly(stacks.ByFunction.Grouping()), waited},
	} {
		var items []string
		for _, row := range part.set.Tally(part.value, part.group) {
			if len(items) == summaryItems || part.value.Of(row.Self) == 0 {
				break
			}
			item := text.Clip(row.Name, summaryName)
			if row.Function().InKernel() {
				item += " [" + row.Module + "]"
			}
			items = append(items, item+" "+part.amount(part.value, row))
		}
		add(part.label, items)
	}
	add("Contexts:", wording.Contexts(set))
	if remark := cmp.Or(wording.CausesFound(&set.About), wording.SuggestCauses(set)); remark != "" {
		lines = append(lines, remark)
	}
	return writeLines(w, lines)
}

// byWaiter groups waits by the innermost function of the charged module. The leaf would say little,
// since most waits end in the same few functions of the core kernel.
func byWaiter(stack *stacks.Stack, _ func(stacks.Key)) stacks.Key {
	answer, _ := lastFunction(stack, stack.Module)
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
