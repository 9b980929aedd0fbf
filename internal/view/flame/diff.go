package flame

import (
	"io"
	"strings"

	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/wording"
)

// pageDiff lets the page work out stacks.Comparison.Change for any frame.
type pageDiff struct {
	FirstOld int    `json:"firstOld"` // the stacks before it are the new profile's
	Per      string `json:"per"`      // from wording.Per
	// Each value has sides of its own, since waits may have been recorded for only part of the time.
	Sides map[stacks.Value]pageSides `json:"sides"`
}

type pageSides struct {
	Old pageSide `json:"old"`
	New pageSide `json:"new"`
}

type pageSide struct {
	Seconds float64 `json:"seconds"`
	Grain   float64 `json:"grain"` // 0 if no noise is estimated
}

func sideOf(set *stacks.Set, value stacks.Value) pageSide {
	if !value.HasNoise() {
		return pageSide{Seconds: set.Seconds(value)}
	}
	return pageSide{set.Seconds(value), set.Grain(value)}
}

// WriteDiff writes a differential flame graph as one web page.
func WriteDiff(w io.Writer, c *stacks.Comparison) error {
	p := newPage(newPalette(c.New, c.Old), stacks.Function.Portable, c.New, c.Old)
	p.Title, p.Value = "What changed", c.Value
	if filter := wording.Filter(c.New); filter != "" {
		p.Title += " in stacks " + filter
	}
	if filter := wording.Filter(c.Old); filter != wording.Filter(c.New) {
		p.Title += ", against the old stacks" + strings.TrimRight(" "+filter, " ")
	}
	p.Metadata = [][]string{append([]string{"old"}, wording.Header(&c.Old.About)...), append([]string{"new"}, wording.Header(&c.New.About)...)}
	p.Warnings = wording.DiffWarnings(c)
	p.Diff = &pageDiff{FirstOld: p.firstSetSize, Per: wording.Per(c), Sides: map[stacks.Value]pageSides{}}
	for _, value := range valuesWith(c.Values(), c.Value) {
		p.Diff.Sides[value] = pageSides{Old: sideOf(c.Old, value), New: sideOf(c.New, value)}
		p.addValue(value, "", c.New, c.Old)
	}
	return writePage(w, p)
}
