package record

import (
	"testing"
	"time"

	"github.com/kprof/kprof/internal/schema"
	h "github.com/kprof/kprof/test/harness"
)

// The program reads its clock around each stall, so its times enclose the wait however busy the machine is.
func TestStallsKeepTheirTimes(t *testing.T) {
	t.Parallel()
	run := h.Record(t, "--timeline", "--off-cpu", "--", h.Workload(t, "stalls.c"), "0.3")
	all := run.Profile()
	stalls, told := all.Matching(`;culprit;.*nanosleep`).Where("state", "sleeping").Rows, run.Numbers()
	if len(stalls) != 3 || len(told) != 6 {
		t.Fatalf("%d stalls have rows, and the program printed %q", len(stalls), &run.Out)
	}
	for i, stall := range stalls {
		const slack = time.Millisecond
		start, length := time.Duration(stall.NumLabel[schema.LabelWaitStart][0]), time.Duration(stall.Value[2])
		from := time.Duration(int64(told[2*i]) - all.Profile.TimeNanos)
		if until := from + time.Duration(told[2*i+1]); start < from-slack || start+length > until+slack || length < 50*time.Millisecond || stall.Value[3] != 1 {
			t.Errorf("the stall from %v to %v is %d waits of %v from %v", from, until, stall.Value[3], length, start)
		}
		if got := time.Duration(stall.NumLabel[schema.LabelTime][0]); got != start.Truncate(schema.TimeStep) {
			t.Errorf("the stall that began at %v has the time %v", start, got)
		}
	}
	all.Filter(func(row h.Stack) bool {
		return row.Tag(schema.LabelTime) == "" || row.Tag(schema.LabelCPU) == ""
	}).ExpectNone(t, "rows with no time or CPU")
}
