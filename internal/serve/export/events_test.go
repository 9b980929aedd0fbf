package export

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/pprof/profile"
	"go.opentelemetry.io/collector/pdata/pprofile"

	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

// describe gives a profile's period, the total of each of its types, and the names of its labels.
func describe(p *profile.Profile) string {
	text, labels := fmt.Sprintf("every %d %s of %s:", p.Period, p.PeriodType.Unit, p.PeriodType.Type), map[string][]string{}
	for column, sampleType := range p.SampleType {
		var total int64
		for _, sample := range p.Sample {
			total += sample.Value[column]
			maps.Copy(labels, sample.Label)
		}
		text += fmt.Sprintf(" %s/%s=%d", sampleType.Type, sampleType.Unit, total)
	}
	return fmt.Sprint(text, " ", slices.Sorted(maps.Keys(labels)))
}

func TestPyroscopeGetsAProfileOfEachEvent(t *testing.T) {
	wait := stackstest.Wait("main", time.Second).Times(2)
	clash := stackstest.Profile(stackstest.Event("func:f.isra.0", "main", 5), stackstest.Event("b:x", "main", 6))
	clash.SampleType[2].Type, clash.PeriodType = "b:x", &profile.ValueType{Type: "none"}
	for name, c := range map[string]struct {
		window *profile.Profile
		want   []string
	}{
		"several": {stackstest.Events(), []string{
			"every 10000000 nanoseconds of cpu: samples/count=100 cpu/nanoseconds=1000000000 [comm module]",
			"every 250000000 nanoseconds of lock_wait: samples/count=4 lock_wait/nanoseconds=1000000000 lock_waits/count=31030 [comm holder lock lock_kind lock_state module]",
			"every 2097152 bytes of alloc_space: samples/count=2 alloc_space/bytes=4194304 alloc_objects/count=19456 [comm module slab]",
			"every 5000 count of vfs_read: samples/count=2 vfs_read/count=10000 [comm module]",
		}},
		"waits stay with CPU time": {stackstest.Profile(stackstest.Stack("main", 1), wait, stackstest.Event("pages", "main", 4096)), []string{
			"every 10000000 nanoseconds of cpu: samples/count=1 cpu/nanoseconds=10000000 off_cpu/nanoseconds=2000000000 waits/count=2 [comm module state]",
			"every 4096 bytes of page_space: samples/count=1 page_space/bytes=4096 [comm module]",
		}},
		"odd names": {clash, []string{
			"every 5 count of f_isra_0: samples/count=1 f_isra_0/count=5 [comm module]", "every 6 count of b_x: samples/count=1 b_x/count=6 [comm module]",
		}},
	} {
		before := c.window.String()
		_, parts := ingest(t, c.window, usualLabels())
		var got []string
		for _, part := range parts {
			got = append(got, describe(part))
		}
		if diff := cmp.Diff(c.want, got); diff != "" || c.window.String() != before {
			t.Errorf("%s: the window was changed, or (-want +got):\n%s", name, diff)
		}
	}
}

func TestEventLabelsTakeOnlyTheRoomThatIsLeft(t *testing.T) {
	var pairs []string
	for i := range 12 {
		pairs = append(pairs, fmt.Sprintf("l%d=v", i))
	}
	row := stackstest.LockWait("main", "mmap_lock", "mutex", time.Second, 1).HeldBy("pool-7", "f").
		With("module_kind", "v", "subsystem", "v", "systemd_unit", "v", "container", "v", "pod_uid", "v", "context", "v", "cause", "v")
	crowded := usualLabels(pairs...)
	if got := crowded.reduce(stackstest.Profile(row)).Sample[0].Label; len(got)+len(crowded.Fixed) != maxLabels || got["lock"] == nil {
		t.Errorf("got %v", got)
	}
	if got := usualLabels().reduce(stackstest.Profile(row)).Sample[0].Label["holder"]; !slices.Equal(got, []string{"pool-N"}) {
		t.Errorf("the holder is %q", got)
	}
}

// timeline returns a window with one stack at so many times, 10 ms apart, and one long wait.
func timeline(steps int) pprof.Stream {
	wait := stackstest.Wait("main", time.Second).Times(1)
	rows := []stackstest.Row{wait.At(1234567).Number("cpu", 1)}
	for i := range steps {
		rows = append(rows, stackstest.Stack("main", 1).At(time.Duration(i)*10*time.Millisecond).Number("cpu", 1))
	}
	return pprof.Stream{Profile: stackstest.Recording{Duration: 3 * time.Minute}.Profile(wait, stackstest.Stack("main", int64(steps))), Samples: slices.Values(stackstest.Profile(rows...).Sample)}
}

func TestTimelineGoesToFilesAndNotToPyroscope(t *testing.T) {
	for destination, want := range map[Destination][2]int{&folder{}: {4, 4}, &pyroscope{labels: usualLabels()}: {2, 0}} {

		p, timed := must(profile.ParseData(destination.Pack(timeline(3))[0].Body)), 0
		for _, sample := range p.Sample {
			timed += len(sample.NumLabel["time"]) * len(sample.NumLabel["cpu"])
		}
		if got := [2]int{len(p.Sample), timed}; got != want {
			t.Errorf("%s got %v samples and times, want %v", destination.Name(), got, want)
		}
	}
}

func TestOTLPGetsTimestamps(t *testing.T) {
	const steps = maxPayloadSamples + 10
	times, samples := map[string][]time.Duration{}, 0
	for _, payload := range (&collector{labels: usualLabels()}).Pack(timeline(steps)) {
		body := must(unpack(payload.Body))
		request := must(new(pprofile.ProtoUnmarshaler).UnmarshalProfiles(body))
		for _, p := range request.ResourceProfiles().At(0).ScopeProfiles().At(0).Profiles().All() {
			name := request.Dictionary().StringTable().At(int(p.SampleType().TypeStrindex()))
			for _, sample := range p.Samples().All() {
				if samples++; sample.Values().Len() != sample.TimestampsUnixNano().Len() {
					t.Errorf("%s has %d values at %d times", name, sample.Values().Len(), sample.TimestampsUnixNano().Len())
				}
				for _, at := range sample.TimestampsUnixNano().All() {
					times[name] = append(times[name], time.Unix(0, int64(at)).Sub(stackstest.Start))
				}
			}
		}
	}
	want := map[string][]time.Duration{"off_cpu": {1234567}, "waits": {1234567}}
	for i := range time.Duration(steps) {
		want["samples"] = append(want["samples"], i*10*time.Millisecond)
	}
	if !maps.EqualFunc(want, times, slices.Equal) || samples != steps+2 {
		t.Errorf("%d samples have %d times of CPU, and waits at %v", samples, len(times["samples"]), times["off_cpu"])
	}
}
