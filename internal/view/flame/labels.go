package flame

import (
	"maps"
	"slices"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks"
)

// A page has every label while they split its stacks into at most a tenth more, plus this many.
// A timeline makes a page large anyway, and is what a label such as cpu is recorded for.
const (
	spareStacks         = 500
	spareTimelineStacks = 20_000
)

// firstLabels head every page's list, in the order that page/profile.js expects.
var firstLabels = []string{string(stacks.ByProcess), schema.LabelModule}

// alwaysKept reports whether a page has a label however much it splits the stacks.
func alwaysKept(label string) bool {
	return slices.Contains(firstLabels, label) || slices.Contains(stacks.ByLabels, stacks.By(label)) || slices.Contains([]string{
		schema.LabelThread, schema.LabelLock, schema.LabelLockKind, schema.LabelLockState, schema.LabelHolder, schema.LabelSlab,
	}, label)
}

type pageLabel struct {
	Name   string   `json:"name"`
	Values []string `json:"values"` // sorted, and led by ""
}

// labelTable numbers the labels of some stacks. Stacks share few combinations of labels, so it works on those.
type labelTable struct {
	labels       []pageLabel
	combinations map[stacks.Labels]int
	values       [][]int // by label and combination, an index into that label's Values
}

func newLabelTable(sets []*stacks.Set) *labelTable {
	t := &labelTable{combinations: map[stacks.Labels]int{}}
	var combinations []stacks.Labels
	var names []string
	for _, set := range sets {
		names = append(names, set.LabelNames()...)
		for _, stack := range set.Stacks {
			if _, seen := t.combinations[stack.Labels]; !seen {
				t.combinations[stack.Labels] = len(combinations)
				combinations = append(combinations, stack.Labels)
			}
		}
	}
	slices.Sort(names)
	// The label comm differs from process only by the numbers of kworkers, which thread has too.
	names = slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == schema.LabelComm || slices.Contains(firstLabels, name) })
	for _, name := range slices.Concat(firstLabels, names) {
		present := map[string]bool{"": true}
		for _, labels := range combinations {
			present[labels.Label(name)] = true
		}
		if len(present) == 1 && !slices.Contains(firstLabels, name) {
			continue
		}
		label, values := pageLabel{name, slices.Sorted(maps.Keys(present))}, make([]int, len(combinations))
		for i, labels := range combinations {
			values[i], _ = slices.BinarySearch(label.Values, labels.Label(name))
		}
		t.labels, t.values = append(t.labels, label), append(t.values, values)
	}
	return t
}

// usage is one stack's call path, as a number, and its combination of labels.
type usage struct{ path, combination int32 }

// choose drops the labels that would make too many stacks of some paths, and returns their names.
// It tries first those with the fewest values. It also gives each combination the number of what is left of it.
func (t *labelTable) choose(usages []usage, spare int) (classes []int32, dropped []string) {
	classes = make([]int32, len(t.combinations))
	var optional []int
	for i, label := range t.labels {
		if alwaysKept(label.Name) {
			classes, _ = refine(classes, t.values[i])
		} else {
			optional = append(optional, i)
		}
	}
	limit := countStacks(usages, classes)*11/10 + spare
	slices.SortStableFunc(optional, func(a, b int) int { return len(t.labels[a].Values) - len(t.labels[b].Values) })
	for _, i := range optional {
		if finer, splits := refine(classes, t.values[i]); !splits || len(usages) <= limit || countStacks(usages, finer) <= limit {
			classes = finer
		} else {
			dropped = append(dropped, t.labels[i].Name)
		}
	}
	for i := len(t.labels) - 1; i >= 0; i-- {
		if slices.Contains(dropped, t.labels[i].Name) {
			t.labels, t.values = slices.Delete(t.labels, i, i+1), slices.Delete(t.values, i, i+1)
		}
	}
	return classes, dropped
}

// refine splits classes of combinations by their values of one more label, and reports whether any class was split.
func refine(classes []int32, values []int) (finer []int32, splits bool) {
	numbers, coarse := map[[2]int]int32{}, map[int32]bool{}
	for i, class := range classes {
		key := [2]int{int(class), values[i]}
		if _, seen := numbers[key]; !seen {
			numbers[key] = int32(len(numbers))
		}
		finer, coarse[class] = append(finer, numbers[key]), true
	}
	return finer, len(numbers) > len(coarse)
}

func countStacks(usages []usage, classes []int32) int {
	distinct := map[usage]struct{}{}
	for _, u := range usages {
		distinct[usage{u.path, classes[u.combination]}] = struct{}{}
	}
	return len(distinct)
}

// sets returns the index of each label's value, for each class of combinations.
func (t *labelTable) sets(classes []int32) [][]int {
	sets := [][]int{}
	for combination, class := range classes {
		// Classes are numbered as they first occur.
		if int(class) == len(sets) {
			set := make([]int, len(t.labels))
			for label := range set {
				set[label] = t.values[label][combination]
			}
			sets = append(sets, set)
		}
	}
	return sets
}
