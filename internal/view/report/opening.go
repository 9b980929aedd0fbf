package report

import (
	"slices"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/wording"
)

const (
	bySlab stacks.By = schema.LabelSlab
	// sideRows limits a table that only accompanies another.
	sideRows = 10
)

// openingLines is the report for a user who has not chosen the rows. It gives the modules, and what else the event is usually asked.
func openingLines(set *stacks.Set, o Options, room int) []string {
	before, after := eventSections(set, o.Value)
	if len(set.Filtered.Modules) > 0 {
		return overviewLines(set, o, room, slices.Concat(before, after))
	}
	if len(before)+len(after) == 0 {
		o.By = stacks.ByModule
		return tableLines(set, o, room)
	}
	modules := rowsSection("By module", NewRows(set, o.Value, stacks.ByModule))
	return o.sections(room, slices.Concat(before, []section{modules}, after)...)
}

// eventSections returns the tables that come before and after that of modules.
func eventSections(set *stacks.Set, value stacks.Value) (before, after []section) {
	_, isCall := wording.Called(&set.About, value)
	switch {
	case value.Main() == stacks.Locks:
		return []section{locksSection(set, value), holdersSection(set, value)}, nil
	case value.Main() == stacks.Allocs:
		caches := rowsSection("By cache", NewRows(set, value, bySlab))
		caches.most = sideRows
		return nil, []section{caches}
	case isCall:
		return []section{rowsSection("Who calls it", callSites(set, value))}, nil
	case wording.IsTracepoint(&set.About, value) && len(set.Filtered.Modules) == 0:
		askers := users.section(set, value)
		askers.most = sideRows
		return nil, []section{askers}
	}
	return nil, nil
}

// callSites has only the calls of the leaf's function.
func callSites(set *stacks.Set, value stacks.Value) Rows {
	return Rows{Set: set, Value: value, By: stacks.ByCallSite, Rows: set.Tally(value, selfOnly(stacks.ByCallSite.Grouping())), SelfOnly: true}
}
