package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/wording"
)

const maxCharged = 6

// A question about a module gives each stack through it one answer, and a detail that goes with the answer.
type question struct {
	title   string
	columns []column // of the answer, and last, of the detail
	ask     func(stack *stacks.Stack, module string) (answer, stacks.Function)
}

type answer struct {
	Process string
	stacks.Function
}

// finding is the weight behind an answer, and its heaviest detail.
type finding struct {
	answer
	stacks.Weight
	detail      stacks.Function
	detailShare float64
}

var (
	whereTimeGoes = question{"Where its time goes", []column{{"ITS LAST FUNCTION", name}, {"ENDS IN", name}}, lastFunction}
	entryPoints   = question{"How it is reached", []column{{"ENTRY POINT", name}, {"CALLED BY", name}}, entryPoint}
	users         = question{"Who asks for it", []column{{"PROCESS", name}, {"USER FUNCTION", name}, {"THROUGH", name}}, userFunction}
)

// lastFunction pairs the innermost function of the module with the leaf, which often means little alone.
func lastFunction(stack *stacks.Stack, module string) (answer, stacks.Function) {
	leaf := stack.Leaf()
	for _, frame := range stack.Frames[min(leaf, stack.Running):stack.Running] {
		if stacks.Owns(module, frame.Module) {
			return answer{Function: frame.Function}, stack.Frames[leaf].Function
		}
	}
	return answer{Function: stack.Frames[leaf].Function}, stack.Frames[leaf].Function
}

func entryPoint(stack *stacks.Stack, module string) (answer, stacks.Function) {
	entry := stack.Entry(module)
	switch entry {
	case -1:
		return answer{Function: stacks.Function{Name: stacks.Unknown}}, stacks.Function{}
	case stack.Running - 1:
		return answer{Function: stack.Frames[entry].Function}, stacks.Function{}
	}
	return answer{Function: stack.Frames[entry].Function}, stack.Frames[entry+1].Function
}

// userFunction looks past the wrappers of system calls, to the program's own function.
func userFunction(stack *stacks.Stack, _ string) (answer, stacks.Function) {
	if stack.Running < len(stack.Frames) {
		return answer{Process: "[interrupt]"}, stacks.Function{}
	}
	var wrapper stacks.Function
	for _, frame := range stack.Frames {
		if frame.Module != schema.ModuleUser {
			continue
		}
		if !isWrapper(frame.Function) {
			return answer{stack.Process, frame.Function}, wrapper
		}
		if !strings.HasPrefix(frame.Name, "__libc_start") {
			wrapper = frame.Function
		}
	}
	return answer{stack.Process, wrapper}, stacks.Function{}
}

func isWrapper(function stacks.Function) bool {
	hasPrefix := func(s string, prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
	}
	return hasPrefix(function.Binary, "libc.so", "libc-2.", "libpthread", "ld-musl", "[vdso]") ||
		hasPrefix(function.Name, "syscall.", "internal/", "os.", "golang.org/x/sys/")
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
	each := (room - len(lines)) / len(questions)
	// On a small terminal, the blank lines between the tables give way to rows.
	if o.Height > 0 && each < tableFrame+2*fewestRows {
		each, blank = each+1, nil
	}
	o.fit(each - tableFrame)
	for _, q := range questions {
		findings := q.findings(set, o.Value)
		shown, title := o.shown(len(findings)), q.title
		if shown < len(findings) {
			title += fmt.Sprintf(" (%d of %d)", shown, len(findings))
		}
		lines = slices.Concat(lines, blank, o.Prose(Bold, title), q.table(rows, findings[:shown]).Lines(o.Terminal))
	}
	return lines
}

func (q question) table(r Rows, findings []*finding) *Table {
	table := &Table{columns: append([]column{{amountHeading(r.Set.Measure(r.Value)), number}, {"SHARE", number}, {"", extra}}, q.columns...)}
	for _, f := range findings {
		amount, share := r.amount(f.Weight)
		cells := []cell{amount, share, {r.bar(f.Weight), kindStyle(r.Set, r.Set.Module)}}
		if f.Process != "" {
			cells = append(cells, cell{f.Process, Plain})
		}
		table.rows = append(table.rows, append(cells, cell{f.Name, Plain}, cell{f.detailText(r.Set.Module), Faint}))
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
