package annotate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/symtab/code"
	"github.com/kprof/kprof/internal/view/stacks"
)

// Function is one compiled copy of the function that was asked for, or one function that it was inlined into.
type Function struct {
	Name, Home string // Home is its module or binary
	InlinedIn  string
	// Self is the weight of the stacks whose leaf is here, and Total that of all that pass through.
	Self, Total stacks.Weight
	Parts       []*Part // the function, and then its cold parts
}

// Part is the code under one symbol.
type Part struct {
	code.Function
	// These are set by Disassemble. Missing says why there is no Code.
	Code    *code.Code
	Missing error
	Notes   []string
	Rows    []Row

	source  string // the file of a function that has only lines
	amounts map[spot]*Amounts
}

// spot is a place, as the address of an instruction or as the address after one.
type spot struct {
	*place
	isReturn bool
}

// instruction returns an address inside the instruction that is meant.
func (s spot) instruction() uint64 {
	if s.isReturn {
		return s.address - 1
	}
	return s.address
}

// Amounts is what an instruction weighs. Calls is what ran or waited below it: in callees, system calls, faults and interrupts.
type Amounts struct{ Self, Calls, Samples int64 }

func (a *Amounts) add(other Amounts) {
	a.Self, a.Calls, a.Samples = a.Self+other.Self, a.Calls+other.Calls, a.Samples+other.Samples
}

// Choose is Set.Choose, but its default is an event that the function has, as off-CPU time is for one that only waits.
func (s *Search) Choose(set *stacks.Set, name stacks.Value) (stacks.Value, error) {
	return set.Filter(func(stack *stacks.Stack) bool { return len(s.visits[stack.Tag]) > 0 }).Choose(name)
}

// Weigh adds up the stacks of a set that was built with Tagger. It returns the weightiest function first, and fails if there is none.
// If home is not "", it keeps only that module or binary.
func (s *Search) Weigh(set *stacks.Set, value stacks.Value, home string) ([]*Function, error) {
	home = cmp.Or(home, s.home)
	owners, parts := s.group()
	var functions []*Function
	lastStack, lastAtSpot := map[*Function]*stacks.Stack{}, map[spot]*stacks.Stack{}
	for _, stack := range set.Stacks {
		weight := value.Keep(stack.Weight)
		amount := value.Of(stack.Weight)
		if amount == 0 {
			continue
		}
		for _, v := range s.visits[stack.Tag] {
			if v.first >= len(stack.Frames) || home != "" && !v.isIn(home) {
				continue
			}
			function, part, at := owners[v.part], parts[v.part], spot{v.place, v.isReturn}
			if v.first == 0 {
				at.isReturn = v.address >= schema.KernelSpace && leafFollowsCall(set, stack.Event)
			}
			at.isReturn = at.isReturn && (v.size == 0 || v.address != v.start)
			if part.amounts[at] == nil {
				part.amounts[at] = new(Amounts)
			}
			// A recursive stack counts once at each instruction, and once in the total.
			switch isLeaf := v.first <= stack.Leaf() && stack.Leaf() < v.end; {
			case isLeaf:
				part.amounts[at].add(Amounts{Self: amount, Samples: weight.Samples})
				function.Self.Add(stack.Weight)
			case lastAtSpot[at] != stack:
				part.amounts[at].Calls += amount
				lastAtSpot[at] = stack
			}
			if lastStack[function] == nil {
				functions = append(functions, function)
			}
			if lastStack[function] != stack {
				function.Total.Add(stack.Weight)
				lastStack[function] = stack
			}
		}
	}
	if len(functions) == 0 {
		return nil, s.whyNone(set, value, home)
	}
	for _, function := range functions {
		function.Parts = slices.DeleteFunc(function.Parts, func(p *Part) bool { return len(p.amounts) == 0 })
	}
	slices.SortFunc(functions, func(a, b *Function) int {
		x, y := a.Parts[0], b.Parts[0]
		return cmp.Or(cmp.Compare(value.Of(b.Self), value.Of(a.Self)), cmp.Compare(value.Of(b.Total), value.Of(a.Total)),
			strings.Compare(x.Mapping.File, y.Mapping.File), strings.Compare(x.Mapping.BuildID, y.Mapping.BuildID), cmp.Compare(x.Start, y.Start),
			strings.Compare(x.source, y.source))
	})
	return functions, nil
}

func (p *part) isIn(home string) bool {
	return p.home == home || p.mapping.File == home || p.function.Kind != schema.KindUser && stacks.Owns(home, p.home)
}

// leafFollowsCall reports whether an event's kernel leaf is a return address. It is, unless an interrupt or a fault took the sample.
func leafFollowsCall(set *stacks.Set, event stacks.Value) bool {
	name, _ := schema.CutModes(set.Spelling(event))
	return event.IsWaiting() || event == stacks.Allocs || event == stacks.Pages ||
		strings.Contains(name, ":") || name == "context-switches" || name == "cpu-migrations"
}

// group joins each cold part to its function, where only one function can be meant.
func (s *Search) group() (map[*part]*Function, map[*part]*Part) {
	type family struct {
		symbol  string
		mapping code.Mapping
		isHost  bool
	}
	all := slices.SortedFunc(maps.Values(s.parts), func(a, b *part) int {
		return cmp.Or(len(a.symbol)-len(b.symbol), cmp.Compare(a.function.Start, b.function.Start))
	})
	owners, parts, heads := map[*part]*Function{}, map[*part]*Part{}, map[family][]*Function{}
	for _, p := range all {
		key := family{withoutCold(p.symbol), p.mapping, p.isHost}
		if key.symbol != p.symbol && len(heads[key]) == 1 {
			owners[p] = heads[key][0]
		} else {
			owners[p] = &Function{Name: p.name, Home: p.home}
			if p.isHost {
				owners[p].Name, owners[p].InlinedIn = s.name, p.name
			}
			heads[key] = append(heads[key], owners[p])
		}
		parts[p] = &Part{Function: p.function, source: p.source, amounts: map[spot]*Amounts{}}
		owners[p].Parts = append(owners[p].Parts, parts[p])
	}
	return owners, parts
}

func (s *Search) whyNone(set *stacks.Set, value stacks.Value, home string) error {
	var homes []string
	isInHome := home == ""
	for _, p := range s.parts {
		homes, isInHome = append(homes, p.home), isInHome || p.isIn(home)
	}
	slices.Sort(homes)
	switch {
	case len(homes) > 0 && !isInHome:
		return fmt.Errorf("%s has no samples in %s; give --in one of %s", s.name, text.Printable(home), strings.Join(slices.Compact(homes), ", "))
	case len(homes) > 0 && !set.Filtered.IsZero():
		return fmt.Errorf("%s has no %s in the stacks that the filters keep; widen them, or give another --value", s.name, set.Measure(value).Title())
	case len(homes) > 0:
		return fmt.Errorf("%s has no %s of its own or in its callees; give another --value", s.name, set.Measure(value).Title())
	case s.names[s.name]:
		return fmt.Errorf("the profile gives %s no addresses in any binary, so it has no instructions; kprof report --function shows its callers and callees", s.name)
	}
	if near := text.Near(s.name, maps.Keys(s.names)); len(near) > 0 {
		return fmt.Errorf("no sample is in %s; near matches: %s", s.name, strings.Join(near, ", "))
	}
	return fmt.Errorf("no sample is in %s; kprof report --by function lists the functions that have some", s.name)
}
