package report

import (
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/wording"
)

// countColumns describe the waits or objects that are charged to a row. FOR CPU is the part of their time that was not spent blocked.
var countColumns = []column{
	{"FOR CPU", number}, {"SPINNING", minor}, {"WAITS", number}, {"OBJECTS", number}, {"BYTES", number}, {"P50", minor}, {"P99", minor}, {"LONGEST", number},
}

// countCells fills the countColumns. What is zero or unknown stays empty, and a table drops its empty columns.
func countCells(value stacks.Value, weight stacks.Weight, lengths *stacks.Lengths) []cell {
	var waits, objects, bytes, p50, p99, longest cell
	switch value {
	case stacks.OffCPU, stacks.Locks:
		waits = countCell(value.Count(weight))
	case stacks.Allocs:
		objects = countCell(value.Count(weight))
	case stacks.AllocObjects:
		if size := stacks.Allocs.Of(weight); size > 0 {
			bytes = cell{wording.Amount(stacks.Measure{Unit: stacks.Bytes}, float64(size)), Plain}
		}
	}
	if value.IsWaiting() {
		p50, p99, longest = lengthCell(lengths.Percentile(50), Faint), lengthCell(lengths.Percentile(99), Faint), lengthCell(lengths.Longest(), Plain)
	}
	return []cell{lengthCell(weight.Runnable, Plain), lengthCell(weight.Spinning(), Plain), waits, objects, bytes, p50, p99, longest}
}

func lengthCell(nanoseconds int64, style Style) cell {
	if nanoseconds == 0 {
		return cell{}
	}
	return cell{wording.Amount(stacks.Measure{Unit: stacks.Nanoseconds}, float64(nanoseconds)), style}
}

func countCell(count int64) cell {
	if count == 0 {
		return cell{}
	}
	return cell{wording.Commas(count), Plain}
}

// jsonCounts is the countColumns.
type jsonCounts struct {
	Runnable int64 `json:"runnable_ns,omitempty"`
	Spinning int64 `json:"spinning_ns,omitempty"`
	Waits    int64 `json:"waits,omitempty"`
	Objects  int64 `json:"objects,omitempty"`
	Bytes    int64 `json:"bytes,omitempty"`
	P50      int64 `json:"p50_ns,omitempty"`
	P99      int64 `json:"p99_ns,omitempty"`
	Longest  int64 `json:"longest_ns,omitempty"`
}

func newJSONCounts(value stacks.Value, weight stacks.Weight, lengths *stacks.Lengths) jsonCounts {
	if value.Main() == stacks.Allocs {
		return jsonCounts{Objects: value.Count(weight), Bytes: stacks.Allocs.Of(weight)}
	}
	return jsonCounts{
		Runnable: weight.Runnable, Spinning: weight.Spinning(), Waits: value.Count(weight),
		P50: lengths.Percentile(50), P99: lengths.Percentile(99), Longest: lengths.Longest(),
	}
}
