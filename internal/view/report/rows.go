package report

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/wording"
)

const barWidth = 10

// Rows is a tally, and what it takes to show it.
type Rows struct {
	Set     *stacks.Set
	Value   stacks.Value
	By      stacks.By
	Rows    []*stacks.Row
	Heading string // of the names, in place of the grouping's own
	// SelfOnly leaves the totals out, where they are unknown or the same as self.
	SelfOnly bool
}

// NewRows tallies a set.
func NewRows(set *stacks.Set, value stacks.Value, by stacks.By) Rows {
	return Rows{Set: set, Value: value, By: by, Rows: set.Tally(value, by.Grouping()), SelfOnly: by.IsFlat() || !set.HasTotals(by)}
}

// Table makes a table of the rows from first up to end.
func (r Rows) Table(first, end int) *Table {
	measure := r.Set.Measure(r.Value)
	columns := []column{{"SELF", detail}, {"SELF%", number}, {"ON CPU", detail}, {"TOTAL", detail}, {"TOTAL%", number}}
	if r.SelfOnly {
		columns[0].heading, columns[1].heading = r.amountHeading(), "SHARE"
	}
	table := &Table{columns: slices.Concat(columns, countColumns, []column{{"", extra}}, keyColumns(r.By, r.Heading))}
	for _, row := range r.Rows[first:min(end, len(r.Rows))] {
		cells := make([]cell, len(columns))
		cells[0], cells[1] = r.amount(row.Self)
		if r.Value == stacks.Wall {
			cells[2] = cell{wording.Amount(measure, float64(row.Self.On)), Faint}
		}
		if !r.SelfOnly {
			cells[3], cells[4] = r.amount(row.Total)
		}
		bar := cell{r.bar(row.Self), kindStyle(r.Set, moduleOf(r.By, row.Key))}
		table.rows = append(table.rows, slices.Concat(cells, countCells(r.Value, row.Self, &row.Lengths), []cell{bar}, keyCells(r.Set, r.By, row.Key, row.PID)))
	}
	return table
}

func (r Rows) amountHeading() string {
	switch _, isCall := wording.Called(&r.Set.About, r.Value); {
	case isCall:
		return "COUNT"
	case r.Value == stacks.Allocs || r.Value == stacks.Pages:
		return "BYTES"
	case r.Value == stacks.AllocObjects:
		return "OBJECTS"
	}
	return strings.ToUpper(strings.TrimSuffix(r.Set.Measure(r.Value).Title(), " time"))
}

func (r Rows) amount(weight stacks.Weight) (amount, share cell) {
	style := Plain
	if r.Value.Of(weight) == 0 {
		style = Faint
	}
	return cell{wording.Amount(r.Set.Measure(r.Value), float64(r.Value.Of(weight))), style}, cell{wording.Percent(r.Set.Share(r.Value, weight)), style}
}

// bar draws work solid, to an eighth of a column, and waiting shaded.
func (r Rows) bar(weight stacks.Weight) string {
	length := func(amount int64, steps float64) int {
		return int(math.Round(steps * barWidth * float64(amount) / float64(max(r.Value.Of(r.Set.Total), 1))))
	}
	all, waiting := r.Value.Of(weight), weight.Off
	switch r.Value {
	case stacks.Waits:
		waiting = all
	case stacks.Locks:
		waiting = all - weight.Spinning()
	}
	if waiting > 0 {
		solid := length(all-waiting, 1)
		return strings.Repeat("█", solid) + strings.Repeat("░", length(all, 1)-solid)
	}
	eighths := length(all, 8)
	return strings.Repeat("█", eighths/8) + [...]string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}[eighths%8]
}

func keyColumns(by stacks.By, heading string) []column {
	first := column{cmp.Or(heading, strings.ToUpper(string(by))), name}
	switch by {
	case stacks.ByModule:
		return []column{first, {"KIND", name}, {"DESCRIPTION", note}}
	case stacks.ByFunction:
		return []column{first, {"IN", name}}
	case stacks.ByProcess:
		return []column{first, {"PID", extra}}
	case stacks.ByCallSite:
		return []column{first, {"CALLS", name}, {"IN", extra}, {"SOURCE", path}}
	case stacks.ByAddress:
		return []column{first, {"FUNCTION", name}, {"CALLS", name}, {"IN", extra}, {"SOURCE", path}}
	case stacks.ByLine:
		return []column{{first.heading, path}, {"FUNCTION", name}, {"IN", extra}}
	}
	return []column{first}
}

// keyCells fills the keyColumns.
func keyCells(set *stacks.Set, by stacks.By, key stacks.Key, pid int64) []cell {
	style := kindStyle(set, moduleOf(by, key))
	home := cell{key.Function().Home(), cmp.Or(style, Faint)}
	switch by {
	case stacks.ByModule:
		module := set.Modules[key.Name]
		return []cell{{key.Name, style}, {wording.KindName(module.Kind), Faint}, {module.Description, Faint}}
	case stacks.ByFunction:
		return []cell{{key.Name, Plain}, home}
	case stacks.ByProcess:
		if pid != 0 {
			return []cell{{key.Name, Plain}, {strconv.FormatInt(pid, 10), Faint}}
		}
	case stacks.ByCallSite:
		return []cell{{cmp.Or(key.CallSite, key.Name), Plain}, {key.Callee, Plain}, home, {key.Source(), Faint}}
	case stacks.ByAddress:
		var function cell
		if strings.HasPrefix(key.CallSite, "0x") {
			function.text = key.Name
		}
		return []cell{{cmp.Or(key.CallSite, key.Name), Plain}, function, {key.Callee, Plain}, home, {key.Source(), Faint}}
	case stacks.ByLine:
		return []cell{{cmp.Or(key.Source(), stacks.Unknown), Plain}, {key.Name, Plain}, home}
	case stacks.ByBinary:
		return []cell{{key.Name, style}}
	}
	return []cell{{key.Name, Plain}}
}

func moduleOf(by stacks.By, key stacks.Key) string {
	if by == stacks.ByModule {
		return key.Name
	}
	return key.Module
}

// kindStyle follows the flame graph's colours, as far as a terminal's few allow.
func kindStyle(set *stacks.Set, module string) Style {
	switch set.Modules[module].Kind {
	case schema.KindCore:
		return yellow
	case schema.KindBuiltin:
		return green
	case schema.KindLoadable:
		return magenta
	case schema.KindBPF:
		return cyan
	case schema.KindGuest:
		return blue
	}
	return Plain
}
