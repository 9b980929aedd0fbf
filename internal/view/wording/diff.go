package wording

import (
	"fmt"
	"math"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks"
)

// Delta writes the difference with its sign, and with ~ in front if it is within noise.
func Delta(measure stacks.Measure, c stacks.Change) string {
	delta := Amount(measure, c.Delta())
	if c.Delta() > 0 {
		delta = "+" + delta
	}
	if c.Delta() != 0 && c.WithinNoise() {
		delta = "~ " + delta
	}
	return delta
}

// Relative writes the difference as a part of the old rate.
func Relative(c stacks.Change) string {
	switch {
	case c.Delta() == 0:
		return "0%"
	case c.Old == 0:
		return "new"
	case c.New == 0:
		return "gone"
	case math.Abs(c.Delta()) < c.Old/10:
		return fmt.Sprintf("%+.1f%%", 100*c.Delta()/c.Old)
	}
	return fmt.Sprintf("%+.0f%%", 100*c.Delta()/c.Old)
}

// Per says what the amounts of a comparison are amounts of.
func Per(c *stacks.Comparison) string {
	if c.OfTotals() {
		return "in all"
	}
	return "a second"
}

// DiffHeadline says how the total changed.
func DiffHeadline(c *stacks.Comparison) string {
	measure, change := c.New.Measure(c.Value), c.Change(c.Old.Total, c.New.Total)
	title := measure.Title()
	if function, isCall := Called(&c.New.About, c.Value); isCall {
		title = "calls to " + function
	}
	line := fmt.Sprintf("%s %s: %s → %s", title, Per(c), Amount(measure, change.Old), Amount(measure, change.New))
	switch {
	case change.Delta() == 0:
		return line + " (no change)"
	case change.WithinNoise():
		return line + " (" + Relative(change) + ", within noise)"
	}
	return line + " (" + Relative(change) + ")"
}

// DiffWarnings lists what is missing from either side, and what makes their modules hard to compare.
func DiffWarnings(c *stacks.Comparison) []string {
	var warnings []string
	for _, warning := range Warnings(&c.Old.About) {
		warnings = append(warnings, "old: "+warning)
	}
	for _, warning := range Warnings(&c.New.About) {
		warnings = append(warnings, "new: "+warning)
	}
	if before, after := c.Old.Metadata(schema.KeyModuleSource), c.New.Metadata(schema.KeyModuleSource); before != after && before != "" && after != "" {
		warnings = append(warnings, "the module sources differ, so time may seem to move between modules")
	}
	if c.OfTotals() {
		warnings = append(warnings, "a profile does not say how long it was recorded, so totals are compared; that is fair only for equal lengths and frequencies")
	}
	if c.Old.Kworkers.HasCauses != c.New.Kworkers.HasCauses {
		warnings = append(warnings, "only one side was recorded with --causes, so the kworkers' time may seem to appear or to move")
	}
	return warnings
}
