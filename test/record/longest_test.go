package record

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/kprof/kprof/internal/base/testenv"
	h "github.com/kprof/kprof/test/harness"
)

// A busy machine may add longer waits, so the stalls need not be the first rows.
func TestLongestFindsStallsAmongShortWaits(t *testing.T) {
	t.Parallel()
	run := h.Record(t, "--timeline", "--off-cpu", "--", h.Workload(t, "stalls.c"), "0.3")
	began, told := run.Profile().Profile.TimeNanos, run.Numbers()
	type wait struct {
		Start, Length           time.Duration
		Thread, State, Function string
		UserFunction            string `json:"user_function"`
	}
	var report struct{ Rows []wait }
	out := testenv.Run(t, h.Kprof(t), "report", filepath.Join(run.Dir, "cpu.pb.gz"), "--longest", "--json")
	h.Must(t, json.Unmarshal([]byte(out), &report))
	if len(told) != 6 {
		t.Fatalf("the program printed %q", &run.Out)
	}
	for stall := range slices.Chunk(told, 2) {
		const slack = time.Millisecond
		from := time.Duration(int64(stall[0]) - began)
		until := from + time.Duration(stall[1])
		if !slices.ContainsFunc(report.Rows, func(w wait) bool {
			return w.Start > from-slack && w.Start+w.Length < until+slack && w.Length > 50*time.Millisecond &&
				w.Thread != "" && w.State == "sleeping" && w.Function == "do_nanosleep" && w.UserFunction == "culprit"
		}) {
			t.Errorf("the stall from %v to %v is not among %+v", from, until, report.Rows)
		}
	}
}
