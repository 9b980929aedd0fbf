package report

import (
	"slices"
	"strings"

	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/wording"
)

// Header says what a set holds and where it is from.
func Header(set *stacks.Set, value stacks.Value, t Terminal) []string {
	headline := wording.Headline(set, value)
	if filter := describeFilter(set, true); filter != "" {
		headline = filter + ": " + headline
	}
	return slices.Concat(t.Prose(Bold, headline), t.wrap(Faint, wording.Header(&set.About), " · "),
		circumstances(t, set, value, ""), noteLines(t, notes(set, value)), warningLines(t, wording.Warnings(&set.About)))
}

// notes says what the value's event cannot see.
func notes(set *stacks.Set, value stacks.Value) []string {
	notes := slices.Clone(set.Notes(value))
	if read := stacks.Locks.Of(readFromStacks(set)); value.Main() == stacks.Locks && read > 0 {
		notes = append(notes, wording.Phrase(set.Measure(stacks.Locks), read)+" was read from stacks, since no tracepoint reported it (--where lock_source=stack).")
	}
	return notes
}

func noteLines(t Terminal, notes []string) []string {
	var lines []string
	for _, note := range notes {
		lines = append(lines, t.Prose(Faint, "Note: "+note)...)
	}
	return lines
}

// circumstances splits the CPU time by context, and says how much of the kworkers' has a cause. Each begins with the prefix.
func circumstances(t Terminal, set *stacks.Set, value stacks.Value, prefix string) []string {
	if value != stacks.CPU {
		return nil
	}
	var lines []string
	if contexts := wording.Contexts(set); contexts != nil {
		contexts[0] = prefix + "Contexts: " + contexts[0]
		lines = t.wrap(Plain, contexts, ", ")
	}
	if found := wording.CausesFound(&set.About); found != "" {
		lines = append(lines, t.Prose(Plain, prefix+found)...)
	}
	return lines
}

// describeFilter begins a headline with the filter, or returns "".
func describeFilter(set *stacks.Set, withKind bool) string {
	filter := wording.Filter(set)
	if kind := wording.KindName(set.Modules[set.Module].Kind); withKind && kind != "" {
		filter = strings.Replace(filter, "through "+set.Module, "through "+set.Module+" ("+kind+")", 1)
	}
	if filter == "" {
		return ""
	}
	return strings.ToUpper(filter[:1]) + filter[1:]
}

func warningLines(t Terminal, warnings []string) []string {
	var lines []string
	for _, warning := range warnings {
		lines = append(lines, t.Prose(yellow, "Warning: "+warning)...)
	}
	return lines
}
