package report

import (
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/wording"
)

// waitColumns describe the waits that are charged to a row. FOR CPU is the part of their time that was not spent blocked.
var waitColumns = []column{{"FOR CPU", number}, {"WAITS", number}, {"P50", minor}, {"P99", minor}, {"LONGEST", number}}

// waitCells fills the waitColumns. What is zero or unknown stays empty, and a table drops its empty columns.
func waitCells(value stacks.Value, weight stacks.Weight, lengths *stacks.Lengths) []cell {
	length := func(nanoseconds int64, style Style) cell {
		if nanoseconds == 0 {
			return cell{}
		}
		return cell{wording.Amount(stacks.Measure{Unit: stacks.Nanoseconds}, float64(nanoseconds)), style}
	}
	cells := make([]cell, len(waitColumns))
	cells[0] = length(weight.Runnable, Plain)
	if value == stacks.OffCPU {
		if weight.Waits > 0 {
			cells[1] = cell{wording.Commas(weight.Waits), Plain}
		}
		cells[2], cells[3], cells[4] = length(lengths.Percentile(50), Faint), length(lengths.Percentile(99), Faint), length(lengths.Longest(), Plain)
	}
	return cells
}

// jsonWaits is the waitColumns, in nanoseconds.
type jsonWaits struct {
	Runnable int64 `json:"runnable_ns,omitempty"`
	Waits    int64 `json:"waits,omitempty"`
	P50      int64 `json:"p50_ns,omitempty"`
	P99      int64 `json:"p99_ns,omitempty"`
	Longest  int64 `json:"longest_ns,omitempty"`
}

func newJSONWaits(weight stacks.Weight, lengths *stacks.Lengths) jsonWaits {
	return jsonWaits{weight.Runnable, weight.Waits, lengths.Percentile(50), lengths.Percentile(99), lengths.Longest()}
}
