package stacks

import (
	"cmp"
	"math"
	"slices"
)

// ChangeRow compares a row of two tallies.
type ChangeRow struct {
	Key
	Self, Total Change
}

// Tally matches the rows of both sides by name. Changes of self beyond noise come first, the greatest first.
func (c *Comparison) Tally(by By) []ChangeRow {
	group, shown := by.Grouping(), map[Key]Key{}
	if by == ByFunction || by == ByCallSite {
		group = portably(group, shown)
	}
	type pair struct{ before, after Row }
	pairs := map[Key]*pair{}
	var keys []Key
	find := func(key Key) *pair {
		if pairs[key] == nil {
			pairs[key], keys = &pair{}, append(keys, key)
		}
		return pairs[key]
	}
	for _, row := range c.New.Tally(c.Value, group) {
		find(row.Key).after = *row
	}
	for _, row := range c.Old.Tally(c.Value, group) {
		find(row.Key).before = *row
	}

	rows := make([]ChangeRow, len(keys))
	for i, key := range keys {
		p := pairs[key]
		rows[i] = ChangeRow{cmp.Or(shown[key], key), c.Change(p.before.Self, p.after.Self), c.Change(p.before.Total, p.after.Total)}
	}
	beyondNoise := func(c Change) float64 {
		if c.WithinNoise() {
			return 0
		}
		return math.Abs(c.Delta())
	}
	slices.SortStableFunc(rows, func(a, b ChangeRow) int {
		return cmp.Or(cmp.Compare(beyondNoise(b.Self), beyondNoise(a.Self)), cmp.Compare(beyondNoise(b.Total), beyondNoise(a.Total)),
			cmp.Compare(math.Abs(b.Self.Delta()), math.Abs(a.Self.Delta())))
	})
	return rows
}

// portably drops from a grouping's keys what differs between builds: modules, binaries, offsets and lines.
// It notes in shown the first module and binary that each key had.
func portably(group Grouping, shown map[Key]Key) Grouping {
	reduce := func(key Key) Key {
		function := key.Function()
		portable, first := function.Portable().Key(), function.Key()
		portable.Callee, first.Callee = key.Callee, key.Callee
		if _, seen := shown[portable]; !seen {
			shown[portable] = first
		}
		return portable
	}
	return func(stack *Stack, through func(Key)) Key {
		return reduce(group(stack, func(key Key) { through(reduce(key)) }))
	}
}
