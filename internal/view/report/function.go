package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/wording"
)

const maxSuggestions = 10

// Function describes one function: who calls it, what it calls, and where in it the weight lies.
// Its set must have kept stacks.ByAddress. Functions that share the name are taken together.
type Function struct {
	set                                   *stacks.Set
	name, home                            string // home is a module or binary, or "" for any
	own, callers, callees, lines, offsets Rows
}

// NewFunction finds a function in a set. Its name is read by stacks.CutFunction, and the value is named as for Set.Choose.
func NewFunction(set *stacks.Set, name string, valueName stacks.Value) (*Function, error) {
	name = text.Printable(name)
	f := &Function{set: set, name: name}
	passes := func(stack *stacks.Stack) bool { return f.innermost(stack) >= 0 }
	// A function of a runtime may really have a name that ends in brackets.
	if !slices.ContainsFunc(set.Stacks, passes) {
		f.name, f.home = stacks.CutFunction(name)
	}
	through := set.Filter(passes)
	if len(through.Stacks) == 0 {
		return nil, noSuchFunction(set, name)
	}
	value, err := through.Choose(valueName)
	if err != nil {
		return nil, err
	}
	tally := func(by stacks.By, heading string, group stacks.Grouping) Rows {
		rows := slices.DeleteFunc(through.Tally(value, group), func(row *stacks.Row) bool { return row.Key == stacks.Key{} })
		return Rows{Set: through, Value: value, By: by, Rows: rows, Heading: heading}
	}
	f.own = tally(stacks.ByFunction, "", f.inside(func(stack *stacks.Stack, i int) (stacks.Key, bool) { return stack.Frames[i].Key(), i == stack.Leaf() }))
	f.lines = tally(stacks.ByLine, "", f.inside(func(stack *stacks.Stack, i int) (stacks.Key, bool) {
		return stack.Frames[i].LineKey(), i == stack.Leaf()
	}))
	f.offsets = tally(stacks.ByAddress, "OFFSET", f.inside(offset))
	f.callers, f.callees = tally(stacks.ByFunction, "CALLER", f.byCaller), tally(stacks.ByFunction, "CALLEE", f.byCallee)
	f.callers.SelfOnly, f.callees.SelfOnly = true, true
	if !slices.ContainsFunc(f.lines.Rows, func(row *stacks.Row) bool { return row.Line > 0 }) {
		f.lines.Rows = nil
	}
	return f, nil
}

func (f *Function) is(frame *stacks.Frame) bool {
	return frame.Name == f.name && (f.home == "" || frame.Home() == f.home || stacks.Owns(f.home, frame.Module))
}

// innermost returns the index of the function's frame that is nearest the leaf, or -1.
func (f *Function) innermost(stack *stacks.Stack) int {
	for i := stack.Leaf(); i < len(stack.Frames); i++ {
		if f.is(stack.Frames[i]) {
			return i
		}
	}
	return -1
}

// inside groups by a place in the function. The zero Key takes the self of stacks that only pass through it.
func (f *Function) inside(place func(*stacks.Stack, int) (key stacks.Key, isSelf bool)) stacks.Grouping {
	return func(stack *stacks.Stack, through func(stacks.Key)) stacks.Key {
		key, isSelf := place(stack, f.innermost(stack))
		if isSelf {
			return key
		}
		through(key)
		return stacks.Key{}
	}
}

// offset counts the code that was inlined at an instruction as that instruction's self.
func offset(stack *stacks.Stack, index int) (stacks.Key, bool) {
	key := stack.Place(index)
	for _, frame := range slices.Backward(stack.Frames[stack.Leaf():index]) {
		if !frame.Inlined {
			key.Callee = frame.Name
			break
		}
	}
	return key, key.Callee == ""
}

// byCaller takes the outermost call of a function that recurs, so that the callers add up to its total.
func (f *Function) byCaller(stack *stacks.Stack, _ func(stacks.Key)) stacks.Key {
	caller := stacks.Key{Name: "[no caller]"}
	for _, frame := range slices.Backward(stack.Frames) {
		if f.is(frame) {
			break
		}
		caller = frame.Key()
	}
	return caller
}

func (f *Function) byCallee(stack *stacks.Stack, _ func(stacks.Key)) stacks.Key {
	if i := f.innermost(stack); i > stack.Leaf() {
		return stack.Frames[i-1].Key()
	}
	return stacks.Key{}
}

func noSuchFunction(set *stacks.Set, name string) error {
	var all, near []string
	seen, wanted := map[string]bool{}, strings.ToLower(name)
	for _, value := range set.Values() {
		for _, row := range set.Tally(value, stacks.ByFunction.Grouping()) {
			if seen[row.Name] {
				continue
			}
			seen[row.Name], all = true, append(all, row.Name)
			if lower := strings.ToLower(row.Name); strings.Contains(lower, wanted) || len(lower) > len(wanted)/2 && strings.Contains(wanted, lower) {
				near = append(near, row.Name)
			}
		}
	}
	advice := "those with a like name are"
	switch {
	case all == nil:
		return fmt.Errorf("no stack has the function %s: there are no stacks", name)
	case near == nil:
		advice, near = "kprof report --by function lists all, and the top ones are", all
	}
	return fmt.Errorf("no stack has the function %s; %s %s", name, advice, strings.Join(near[:min(len(near), maxSuggestions)], ", "))
}

// Write writes the function's tables. Offsets are left out where lines are known.
func (f *Function) Write(w io.Writer, o Options) error {
	o.Value = f.own.Value
	lines := append(Header(f.set, o.Value, o.Terminal), "")
	if len(f.own.Rows) == 0 {
		lines = append(lines, o.Prose(Plain, f.name+" has no "+f.set.Measure(o.Value).Title()+".")...)
	}
	for _, row := range f.own.Rows {
		amount := func(weight stacks.Weight) string {
			amount, share := f.own.amount(weight)
			return amount.text + " (" + share.text + ")"
		}
		lines = append(lines, o.Prose(Bold, fmt.Sprintf("%s in %s: self %s, total %s", f.name, row.Function().Home(), amount(row.Self), amount(row.Total)))...)
	}
	places := rowsSection("Hottest lines", f.lines)
	if places.rows == 0 {
		places = rowsSection("Hottest offsets", f.offsets)
	}
	hints := o.Prose(Faint, wording.OtherEvents(f.own.Set, o.Value))
	tables := o.sections(o.Height-len(lines)-len(hints), rowsSection("Callers", f.callers), rowsSection("Callees", f.callees), places)
	return writeLines(w, slices.Concat(lines, tables, hints))
}

// WriteJSON writes what Write does, for scripts, with both lines and offsets.
func (f *Function) WriteJSON(w io.Writer, o Options) error {
	o.Value = f.own.Value
	return encode(w, struct {
		jsonTotals
		Function string    `json:"function"`
		Rows     []jsonRow `json:"rows"`
		Callers  []jsonRow `json:"callers"`
		Callees  []jsonRow `json:"callees"`
		Lines    []jsonRow `json:"lines"`
		Offsets  []jsonRow `json:"offsets"`
	}{newJSONTotals(f.set, stacks.ByFunction, o.Value), f.name, f.own.json(o), f.callers.json(o), f.callees.json(o), f.lines.json(o), f.offsets.json(o)})
}
