package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/wording"
)

const maxCharged = 6

// finding is the weight behind an answer, and its heaviest detail.
type finding struct {
	answer
	stacks.Weight
	lengths     stacks.Lengths
	detail      stacks.Function
	detailShare float64
}

// findings returns the answers, the heaviest first. Their weights add up to the set's.
func (q question) findings(set *stacks.Set, value stacks.Value) []*finding {
	type pair struct {
		answer
		detail stacks.Function
	}
	var findings []*finding
	byAnswer, weights := map[answer]*finding{}, map[pair]int64{}
	for _, stack := range set.Stacks {
		// Part of a wait may have time and no count.
		if value.Of(stack.Weight) == 0 && value.Main().Of(stack.Weight) == 0 {
			continue
		}
		answer, detail := q.ask(stack, set.Filtered.Modules)
		f := byAnswer[answer]
		if f == nil {
			f = &finding{answer: answer, detail: detail}
			byAnswer[answer], findings = f, append(findings, f)
		}
		f.Add(value.Keep(stack.Weight))
		if value.IsWaiting() || value == stacks.Wall {
			f.lengths.Merge(&stack.Lengths)
		}
		weights[pair{answer, detail}] += value.Of(stack.Weight)
		if weights[pair{answer, detail}] > weights[pair{answer, f.detail}] {
			f.detail = detail
		}
		f.detailShare = float64(weights[pair{answer, f.detail}]) / float64(max(value.Of(f.Weight), 1))
	}
	slices.SortStableFunc(findings, func(a, b *finding) int { return cmp.Compare(value.Of(b.Weight), value.Of(a.Weight)) })
	return findings
}

func overviewLines(set *stacks.Set, o Options, room int, others []section) []string {
	rows := NewRows(set, o.Value, stacks.ByModule)
	var charged []string
	for _, row := range rows.Rows[:min(len(rows.Rows), maxCharged)] {
		if o.Value.Of(row.Self) > 0 {
			charged = append(charged, row.Name+" "+wording.Percent(set.Share(o.Value, row.Self)))
		}
	}
	charged[0] = "Charged to " + charged[0]
	lines := o.wrap(Plain, charged, ", ")[:1]
	sections := append([]section{whereTimeGoes.section(set, o.Value), entryPoints.section(set, o.Value), users.section(set, o.Value)}, others...)
	if showsWakers(o.Value, true) {
		sections = append(sections, wakers.section(woken(set), stacks.OffCPU))
	}
	return append(lines, o.sections(room-len(lines), sections...)...)
}

// section answers the question in a table.
func (q question) section(set *stacks.Set, value stacks.Value) section {
	findings := q.findings(set, value)
	return section{title: q.title, rows: len(findings), table: func(shown int) *Table { return q.table(Rows{Set: set, Value: value}, findings[:shown]) }}
}

func (q question) table(r Rows, findings []*finding) *Table {
	table := &Table{columns: slices.Concat(
		[]column{{r.amountHeading(), number}, {"SHARE", number}}, countColumns, []column{{"", extra}}, q.columns, []column{{"VIA", path}})}
	for _, f := range findings {
		amount, share := r.amount(f.Weight)
		cells := slices.Concat([]cell{amount, share}, countCells(r.Value, f.Weight, &f.lengths), []cell{{r.bar(f.Weight), kindStyle(r.Set, r.Set.Module)}})
		if f.Process != "" {
			cells = append(cells, cell{f.Process, Plain})
		}
		table.rows = append(table.rows, append(cells, cell{f.Name, Plain}, cell{f.detailText(r.Set.Filtered.Modules), Faint}, cell{f.via, Plain}))
	}
	return table
}

func (f *finding) detailText(modules []string) string {
	switch f.detail {
	case stacks.Function{}:
		return ""
	case f.Function:
		return "itself" + f.shareText()
	}
	return withModule(f.detail, modules) + f.shareText()
}

// shareText gives the detail's part of the finding, unless that is all of it.
func (f *finding) shareText() string {
	if f.detailShare < 0.995 {
		return fmt.Sprintf(" (%.0f%%)", 100*f.detailShare)
	}
	return ""
}

// withModule adds a function's module to its name, unless that is the core kernel or one that goes without saying.
func withModule(function stacks.Function, known []string) string {
	if function.InKernel() && function.Module != schema.ModuleCore && !slices.Contains(known, function.Module) {
		return function.Name + " [" + function.Module + "]"
	}
	return function.Name
}
