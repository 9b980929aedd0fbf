package export

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

// ingest pushes a profile, and returns each request's query and profile.
func ingest(t *testing.T, p *profile.Profile, labels Labels) (queries []url.Values, parts []*profile.Profile) {
	destination := must(NewPyroscope(receiver(t, func(_ http.ResponseWriter, r *http.Request) {
		queries, parts = append(queries, r.URL.Query()), append(parts, must(profile.Parse(r.Body)))
	}), labels))
	for _, payload := range destination.Pack(pprof.Stream{Profile: p}) {
		must(0, destination.Deliver(t.Context(), payload))
	}
	return queries, parts
}

func TestPyroscopeGetsSteadyLabels(t *testing.T) {
	var rows []stackstest.Row
	for _, process := range []string{"kworker/0:1", "kworker/u8:3", "a/b"} {
		rows = append(rows, stackstest.Row{Frames: []string{"ext4`f"}, Samples: 2, Process: process, Subsystem: "fs/ext4"})
	}
	p := stackstest.Profile(rows...)
	for i, sample := range p.Sample {
		sample.NumLabel, sample.Label["thread"] = map[string][]int64{"pid": {int64(i + 1)}}, []string{fmt.Sprint("worker", i)}
	}
	before := p.String()
	queries, parts := ingest(t, p, usualLabels("env=eu west&1", "service_name=fleet"))

	start := stackstest.Start.Unix()
	want := []url.Values{{
		"name": {"fleet{env=eu west&1,host=box}"}, "format": {"pprof"}, "spyName": {"kprof"},
		"from": {fmt.Sprint(start)}, "until": {fmt.Sprint(start + 10)},
	}}
	if diff := cmp.Diff(want, queries); diff != "" {
		t.Fatal(diff)
	}
	var got []string
	for _, sample := range parts[0].Sample {
		got = append(got, fmt.Sprint(sample.Value[0], sample.Label, len(sample.NumLabel)))
	}
	if diff := cmp.Diff([]string{
		"4 map[comm:[kworker] module:[ext4] subsystem:[fs/ext4]] 0",
		"2 map[comm:[a/b] module:[ext4] subsystem:[fs/ext4]] 0",
	}, got); diff != "" {
		t.Error(diff)
	}
	if p.String() != before {
		t.Error("the window was changed, though other destinations still need it")
	}
}

func TestEmptyWindowIsNotPushed(t *testing.T) {
	if queries, _ := ingest(t, stackstest.Profile(), usualLabels()); queries != nil {
		t.Error(queries)
	}
}

func TestEventNamesSuitPyroscope(t *testing.T) {
	p := stackstest.Profile(stackstest.Stack("main", 1))
	p.SampleType[1].Type = "page-faults"
	_, parts := ingest(t, p, usualLabels())
	if got := parts[0]; got.SampleType[1].Type != "page_faults" || got.PeriodType.Type != "page_faults" || p.PeriodType.Type != "page-faults" {
		t.Errorf("sent %v, and left %v", got, p)
	}
}

func TestLongLabelIsCutBetweenCharacters(t *testing.T) {
	if got := steadyValue("cgroup", "/"+strings.Repeat("é", 2000)); got != "/"+strings.Repeat("é", 511) {
		t.Errorf("%d bytes: %q", len(got), got)
	}
}
