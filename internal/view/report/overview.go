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
		if value.Of(stack.Weight) == 0 {
			continue
		}
		answer, detail := q.ask(stack, set.Module)
		f := byAnswer[answer]
		if f == nil {
			f = &finding{answer: answer, detail: detail}
			byAnswer[answer], findings = f, append(findings, f)
		}
		f.Add(value.Keep(stack.Weight))
		if value != stacks.CPU {
			f.lengths.Merge(&stack.Lengths)
		}
		weights[pair{answer, detail}] += value.Of(stack.Weight)
		if weights[pair{answer, detail}] > weights[pair{answer, f.detail}] {
			f.detail = detail
		}
		f.detailShare = float64(weights[pair{answer, f.detail}]) / float64(value.Of(f.Weight))
	}
	slices.SortStableFunc(findings, func(a, b *finding) int { return cmp.Compare(value.Of(b.Weight), value.Of(a.Weight)) })
	return findings
}

func overviewLines(set *stacks.Set, o Options, room int) []string {
	rows := NewRows(set, o.Value, stacks.ByModule)
	var charged []string
	for _, row := range rows.Rows[:min(len(rows.Rows), maxCharged)] {
		if o.Value.Of(row.Self) > 0 {
			charged = append(charged, row.Name+" "+wording.Percent(set.Share(o.Value, row.Self)))
		}
	}
	charged[0] = "Charged to " + charged[0]
	lines := o.wrap(Plain, charged, ", ")[:1]
	questions, blank := []question{whereTimeGoes, entryPoints, users}, []string{""}
	tables, waits := len(questions), woken(set)
	if waits.Total.Off > 0 {
		tables++
	}
	each := (room - len(lines)) / tables
	// On a small terminal, the blank lines between the tables give way to rows.
	if o.Height > 0 && each < tableFrame+2*fewestRows {
		each, blank = each+1, nil
	}
	o.fit(each - tableFrame)
	for _, q := range questions {
		lines = slices.Concat(lines, blank, q.lines(set, o.Value, o))
	}
	if waits.Total.Off > 0 {
		lines = slices.Concat(lines, blank, wakers.lines(waits, stacks.OffCPU, o))
	}
	return lines
}

// lines answers the question in a table with a title.
func (q question) lines(set *stacks.Set, value stacks.Value, o Options) []string {
	findings := q.findings(set, value)
	shown, title := o.shown(len(findings)), q.title
	if shown < len(findings) {
		title += fmt.Sprintf(" (%d of %d)", shown, len(findings))
	}
	return append(o.Prose(Bold, title), q.table(Rows{Set: set, Value: value}, findings[:shown]).Lines(o.Terminal)...)
}

func (q question) table(r Rows, findings []*finding) *Table {
	table := &Table{columns: slices.Concat(
		[]column{{amountHeading(r.Set.Measure(r.Value)), number}, {"SHARE", number}}, waitColumns, []column{{"", extra}}, q.columns, []column{{"VIA", path}})}
	for _, f := range findings {
		amount, share := r.amount(f.Weight)
		cells := slices.Concat([]cell{amount, share}, waitCells(r.Value, f.Weight, &f.lengths), []cell{{r.bar(f.Weight), kindStyle(r.Set, r.Set.Module)}})
		if f.Process != "" {
			cells = append(cells, cell{f.Process, Plain})
		}
		table.rows = append(table.rows, append(cells, cell{f.Name, Plain}, cell{f.detailText(r.Set.Module), Faint}, cell{f.via, Plain}))
	}
	return table
}

func (f *finding) detailText(module string) string {
	detail := f.detail.Name
	switch {
	case detail == "":
		return ""
	case f.detail == f.Function:
		detail = "itself"
	case f.detail.InKernel() && f.detail.Module != module && f.detail.Module != schema.ModuleCore:
		detail += " [" + f.detail.Module + "]"
	}
	if f.detailShare < 0.995 {
		detail += fmt.Sprintf(" (%.0f%%)", 100*f.detailShare)
	}
	return detail
}
