package record

import (
	"testing"

	h "github.com/kprof/kprof/test/harness"
)

func TestJITDumpNamesEachUseOfAnAddress(t *testing.T) {
	t.Parallel()
	needX86(t)
	all := h.Record(t, "--", h.Workload(t, "jitdump.c"), "named").Profile().InUserMode()
	all.Matching(`call_first;`).ExpectMostly(t, `call_first;first$`, 0.9)
	all.Matching(`call_second;`).ExpectMostly(t, `call_second;second$`, 0.9)
	all.Matching(`call_first;second|call_second;first`).ExpectNone(t, "names of another time")
}

func TestNamelessCodeIsOneFrameAndTheSummarySaysWhatToDo(t *testing.T) {
	t.Parallel()
	needX86(t)
	run := h.Record(t, "--", h.Copy(t, h.Workload(t, "jitdump.c"), t.TempDir()+"/node"))
	all := run.Profile().InUserMode()
	all.ExpectMostly(t, `\[anon\]\+0x\w+000$`, 0.9)
	leaves := map[uint64]bool{}
	for _, row := range all.Matching(`\[anon\]\+\w+$`).Rows {
		leaves[row.Location[0].ID] = true
	}
	if len(leaves) != 1 {
		t.Errorf("%d locations for one region", len(leaves))
	}
	h.ExpectText(t, run.Err.String(), `Generated code with no names is in \d+% of the profile; run node with --perf-basic-prof`)
}
