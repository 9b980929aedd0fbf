package flame

import (
	"slices"

	"github.com/kprof/kprof/internal/view/stacks"
)

// pageValue is one of the things that a page can weigh by.
type pageValue struct {
	Value    stacks.Value   `json:"value"`
	Measure  stacks.Measure `json:"measure"`
	Title    string         `json:"title"`
	Headline string         `json:"headline,omitempty"`
	Whole    int64          `json:"whole"`
	All      int64          `json:"all"`
	Notes    []string       `json:"notes,omitempty"`
	// The indexes of the tracks that are drawn plain and striped, or -1. Only wall time has both.
	On  int `json:"on"`
	Off int `json:"off"`
}

// track is what one event measured in each of a page's stacks.
type track struct {
	// The stacks of an event lie side by side, so Amounts and Counts begin at First and stop at the last of them.
	First   int     `json:"first"`
	Amounts []int64 `json:"amounts"`
	Counts  []int64 `json:"counts,omitempty"`
	Noun    string  `json:"noun,omitempty"` // what Counts counts
	// Worth is the amount that a sample stands for, or 0 for waits, which are timed.
	Worth float64 `json:"worth"`
	// Moments and Spans place the amounts in time, if the profile has a timeline. addMoments describes their layout.
	Moments []int64 `json:"moments,omitempty"`
	Spans   []int64 `json:"spans,omitempty"`

	value stacks.Value
}

// valuesWith adds a chosen value, such as a count of objects, that is not among a set's own.
func valuesWith(values []stacks.Value, chosen stacks.Value) []stacks.Value {
	if slices.Contains(values, chosen) {
		return values
	}
	return append(values, chosen)
}

// addValue adds a value and its tracks. The sets are those of newPage.
func (p *page) addValue(value stacks.Value, headline string, sets ...*stacks.Set) {
	set := sets[0]
	added := pageValue{
		Value: value, Measure: set.Measure(value), Title: set.Measure(value).Title(), Headline: headline,
		Whole: value.Of(set.Whole), All: value.Of(set.All), Notes: set.Notes(value), On: -1, Off: -1,
	}
	switch {
	case value.Main() == stacks.OffCPU:
		added.Off = p.track(value, set)
	case value != stacks.Wall:
		added.On = p.track(value, set)
	case slices.ContainsFunc(sets, (*stacks.Set).WaitsInPart):
		// Wall time leaves out the CPU time of the profiles that have no waits.
		added.On, added.Off = p.track(stacks.Wall, set), p.track(stacks.OffCPU, set)
	default:
		added.On, added.Off = p.track(stacks.CPU, set), p.track(stacks.OffCPU, set)
	}
	p.Values = append(p.Values, added)
}

// track returns the index of a value's track, which it adds if need be. That of Wall has only its CPU time.
func (p *page) track(value stacks.Value, set *stacks.Set) int {
	if index := slices.IndexFunc(p.Tracks, func(t *track) bool { return t.value == value }); index >= 0 {
		return index
	}
	t := &track{Amounts: []int64{}, Noun: nounOf(value, set), value: value}
	if value.HasNoise() && set.Seconds(value) > 0 {
		t.Worth = set.Grain(value) * set.Seconds(value)
	}
	for i, members := range p.members {
		var amount, count int64
		for _, stack := range members {
			if t.has(stack) {
				amount, count = amount+value.Of(stack.Weight), count+t.count(value.Count(stack.Weight), value.Keep(stack.Weight).Samples)
			}
		}
		if amount == 0 && count == 0 {
			continue
		}
		if len(t.Amounts) == 0 {
			t.First = i
		}
		gap := make([]int64, i-t.First-len(t.Amounts))
		t.Amounts = append(append(t.Amounts, gap...), amount)
		if t.Noun != "" {
			t.Counts = append(append(t.Counts, gap...), count)
		}
	}
	p.Tracks = append(p.Tracks, t)
	return len(p.Tracks) - 1
}

// has reports whether a stack is of the track's event.
func (t *track) has(stack *stacks.Stack) bool {
	return stack.Event == t.value.Main() || t.value == stacks.Samples || t.value == stacks.Wall && stack.Event == stacks.CPU
}

// count picks what the track counts, given a number of waits or objects and one of samples.
func (t *track) count(things, samples int64) int64 {
	switch t.Noun {
	case "":
		return 0
	case "sample":
		return samples
	}
	return things
}

// nounOf says what is counted beside a value's amounts, or "" if nothing is known or the amounts are that count.
func nounOf(value stacks.Value, set *stacks.Set) string {
	switch {
	case value.Main() != value || set.Measure(value).Name == string(stacks.Samples):
		return ""
	case value == stacks.Locks, value == stacks.OffCPU && set.HasWaitCounts:
		return "wait"
	case value == stacks.Allocs && set.Has(stacks.AllocObjects):
		return "object"
	case value != stacks.OffCPU && set.HasSamples:
		return "sample"
	}
	return ""
}
