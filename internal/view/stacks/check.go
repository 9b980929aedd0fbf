package stacks

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kprof/kprof/internal/schema"
)

// maxListed bounds the names that a message lists.
const maxListed = 40

// Check looks for what a filter names in the unfiltered sets. A name that none of them has is an error if nothing
// could pass the filter, and otherwise a warning. Each lists what is there instead.
func (f *Filter) Check(sets ...*Set) (warnings []string, err error) {
	occurs := func(test func(*Stack) bool) bool {
		return slices.ContainsFunc(sets, func(set *Set) bool { return slices.ContainsFunc(set.Stacks, test) })
	}
	if err := f.checkRange(sets); err != nil {
		return nil, err
	}
	if at := slices.IndexFunc(sets, func(set *Set) bool { return f.To != 0 && f.To-f.From < set.TimeStep }); at >= 0 {
		warnings = append(warnings, fmt.Sprintf("the range is shorter than the timeline's step of %v, "+
			"so it has a whole step of samples and short waits, or none; widen it", sets[at].TimeStep))
	}
	for _, c := range f.Where {
		if err := CheckLabel(c.Label, sets...); err != nil && isRecordable(c.Label) && c.Not != slices.Contains(c.Values, None) {
			warnings = append(warnings, err.Error())
			continue
		} else if err != nil {
			return nil, err
		}
		missing := slices.DeleteFunc(slices.Clone(c.Values), func(value string) bool {
			return occurs(func(stack *Stack) bool { return c.has(stack, value) })
		})
		if len(missing) == 0 {
			continue
		}
		present := LabelValues(c.Label, sets...)
		for i, value := range present {
			present[i] = escapeCommas(value)
		}
		complaint := fmt.Sprintf("no stack has %s; the values of %s are %s", Condition{c.Label, false, missing}, c.Label, list(present))
		if !c.Not && len(missing) == len(c.Values) {
			return nil, errors.New(complaint)
		}
		warnings = append(warnings, complaint)
	}
	for i, pattern := range slices.Concat(f.Focus, f.Ignore) {
		if occurs(hasFunction(pattern)) {
			continue
		}
		complaint := fmt.Sprintf("no function matches %s; kprof report --by function lists them", clean(pattern.String()))
		if slices.ContainsFunc(sets, func(set *Set) bool { return set.folded }) {
			complaint += ", and --native adds those of Python's interpreter"
		}
		if i < len(f.Focus) {
			return nil, errors.New(complaint)
		}
		warnings = append(warnings, complaint)
	}
	missing := slices.DeleteFunc(slices.Clone(f.Modules), func(module string) bool {
		return slices.ContainsFunc(sets, func(set *Set) bool { return len(set.Through(module).Stacks) > 0 })
	})
	if len(missing) > 0 {
		if err = NoSuchModule(strings.Join(missing, " or "), sets...); len(missing) == len(f.Modules) {
			return nil, err
		}
		warnings = append(warnings, err.Error())
	}
	return warnings, nil
}

func (f *Filter) checkRange(sets []*Set) error {
	if f.To != 0 && f.To <= f.From {
		return fmt.Errorf("the range from %v to %v is empty; give a --to that is later than --from", f.From, f.To)
	}
	for _, set := range sets {
		switch {
		case !f.HasRange():
		case set.timelines == 0:
			return errors.New("the profile has no timeline, which --from and --to need; record it with --timeline")
		case set.noTimelines > 0:
			return fmt.Errorf("%d of the %d profiles had no timeline, which --from and --to need; view only those recorded with --timeline", set.noTimelines, set.Profiles)
		case set.Span() > 0 && f.From >= set.Span():
			return fmt.Errorf("the recording ends after %v, before --from %v; give a time since its start", set.Span().Round(time.Millisecond), f.From)
		}
	}
	return nil
}

// CheckLabel returns an error, which lists the labels that are there, unless one of the sets has this one.
func CheckLabel(name string, sets ...*Set) error {
	var present []string
	for _, set := range sets {
		present = append(present, set.LabelNames()...)
	}
	if slices.Contains(present, name) || name == string(ByProcess) {
		return nil
	}
	slices.Sort(present)
	advice := ""
	if flags := RecordedWith(name); flags != "" {
		advice = ", which is recorded with " + flags
	}
	return fmt.Errorf("no stack has the label %s%s; the labels present are %s", clean(name), advice, list(slices.Compact(present)))
}

// Recordable describes a recording that has every label, for By.Check and CheckLabel to use before there is a profile.
func Recordable() *Set {
	set := NewBuilder().Set()
	for _, name := range slices.Concat(eventLabels, []string{
		schema.LabelModuleKind, schema.LabelThread, schema.LabelPID, schema.LabelTID, schema.LabelCgroup, schema.LabelContainer,
		schema.LabelSystemdUnit, schema.LabelPodUID, schema.LabelWakerPID, schema.LabelHolderPID, schema.LabelWaitLength,
	}) {
		set.labels[name] = true
	}
	for _, by := range ByLabels {
		set.labels[string(by)] = true
	}
	return set
}

func isRecordable(label string) bool { return Recordable().labels[label] }

// RecordedWith returns the flags of record that a label needs, or "".
func RecordedWith(label string) string {
	switch label {
	case schema.LabelState, schema.LabelWaitLength:
		return "--off-cpu"
	case schema.LabelCause:
		return "--causes"
	case schema.LabelWaker, schema.LabelWakerPID:
		return "--causes --off-cpu"
	case schema.LabelLock, schema.LabelLockKind, schema.LabelLockState, schema.LabelLockSource:
		return "-e locks"
	case schema.LabelHolder, schema.LabelHolderPID:
		return "-e locks --causes"
	case schema.LabelSlab:
		return "-e allocs"
	case schema.LabelTime, schema.LabelCPU, schema.LabelWaitStart:
		return "--timeline"
	}
	return ""
}

// LabelNames lists the labels that the profiles have, kept or not, and those that every stack is given.
func (a *About) LabelNames() []string { return slices.Sorted(maps.Keys(a.labels)) }

// LabelValues lists the values that a kept label has in the sets, the weightiest first.
func LabelValues(label string, sets ...*Set) []string {
	shares := map[string]float64{}
	for _, set := range sets {
		for _, stack := range set.Stacks {
			if value := stack.Label(label); value != "" {
				shares[value] += set.Share(stack.Event, stack.Weight)
			}
		}
	}
	return slices.SortedFunc(maps.Keys(shares), func(a, b string) int { return cmp.Or(cmp.Compare(shares[b], shares[a]), strings.Compare(a, b)) })
}

func list(names []string) string {
	if len(names) > maxListed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxListed], ", "), len(names)-maxListed)
	}
	return cmp.Or(strings.Join(names, ", "), "none")
}
