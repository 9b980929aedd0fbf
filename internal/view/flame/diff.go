package flame

import (
	"io"

	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/wording"
)

// pageDiff lets the page work out stacks.Comparison.Change for any frame.
type pageDiff struct {
	FirstOld int     `json:"firstOld"` // the stacks before it are the new profile's
	Sigmas   float64 `json:"sigmas"`
	// Each value has sides of its own, since waits may have been recorded for only part of the time.
	Sides map[stacks.Value]pageSides `json:"sides"`
}

type pageSides struct {
	Old pageSide `json:"old"`
	New pageSide `json:"new"`
}

type pageSide struct {
	Seconds float64 `json:"seconds"`
	Grain   float64 `json:"grain"`
}

// WriteDiff writes a differential flame graph as one web page.
func WriteDiff(w io.Writer, c *stacks.Comparison) error {
	p := newPage(newPalette(c.New, c.Old), stacks.Function.Portable, c.New, c.Old)
	p.Title, p.Value = "What changed", c.Value
	if c.New.Module != "" {
		p.Title += " in stacks through " + c.New.Module
	}
	p.Metadata = [][]string{append([]string{"old"}, wording.Header(&c.Old.About)...), append([]string{"new"}, wording.Header(&c.New.About)...)}
	p.Warnings = wording.DiffWarnings(c)
	p.Diff = &pageDiff{FirstOld: len(c.New.Stacks), Sigmas: stacks.NoiseSigmas, Sides: map[stacks.Value]pageSides{}}
	for _, value := range c.Values() {
		p.Diff.Sides[value] = pageSides{
			Old: pageSide{c.Old.Seconds(value), c.Old.Grain(value)},
			New: pageSide{c.New.Seconds(value), c.New.Grain(value)},
		}
		weighed := &stacks.Comparison{Old: c.Old, New: c.New, Value: value}
		view := pageValue{Value: value, Measure: c.New.Measure(value), Headline: wording.DiffHeadline(weighed)}
		for _, row := range weighed.Tally(stacks.ByModule) {
			view.Legend = append(view.Legend, legendEntry{p.moduleIndex[row.Name], wording.Delta(view.Measure, row.Self), wording.Delta(view.Measure, row.Total)})
		}
		p.addValue(view)
	}
	return writePage(w, p)
}
