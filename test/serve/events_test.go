package serve

import (
	"testing"

	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/test/harness"
)

func TestEachEventReachesFilesMetricsAndPushes(t *testing.T) {
	t.Parallel()
	testenv.NeedRoot(t)
	harness.Kprof(t)
	const writes, metric = 2000, `kprof_module_event_occurrences_total{event="syscalls:sys_enter_write"`
	load := harness.Command(t, "sh", "-c", `read -r _; dd if=/dev/zero of=/dev/null count=2000 status=none; read -r _`)
	gate, err := load.StdinPipe()
	harness.Must(t, err)
	pyroscope := newReceiver(t)
	s := start(t, "-e", "syscalls:sys_enter_write,pages", "-c", "1", "--off-cpu", "--timeline", "--window", "1s", "-p", load.Begin().PID(),
		"--dir", "profiles", "--pyroscope", pyroscope.URL)
	s.get("/healthz")
	_, err = gate.Write([]byte("\n"))
	harness.Must(t, err)
	s.awaitMetric(metric, writes)
	if counted, pages := s.metric(metric), s.metric("kprof_module_page_bytes_total"); counted != writes || pages < 4096 {
		t.Errorf("the metrics have %v writes and %v bytes of pages", counted, pages)
	}
	s.stop()

	kept, pushed := map[string]float64{}, map[string]float64{}
	add := func(totals map[string]float64, all harness.Stacks) {
		for _, sampleType := range all.Profile.SampleType {
			totals[sampleType.Type] += all.By(sampleType.Type).Total()
		}
	}
	windows, _ := s.kept()
	for _, window := range windows {
		add(kept, window)
		window.Where(schema.LabelTime, "").ExpectNone(t, "kept with no time")
	}
	for _, stored := range pyroscope.store.Stored() {
		part := harness.Parse(t, pprof.Pack(stored.Profile))
		add(pushed, part)
		part.Filter(func(row harness.Stack) bool { return len(row.NumLabel) > 0 }).ExpectNone(t, "pushed with numbers")
	}
	for _, name := range []string{"samples", "sys_enter_write", "page_space", "off_cpu", "waits"} {
		if kept[name] == 0 || pushed[name] != kept[name] {
			t.Errorf("%s: %v were kept and %v pushed", name, kept[name], pushed[name])
		}
	}
}
