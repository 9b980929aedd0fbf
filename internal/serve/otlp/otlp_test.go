package otlp

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/pprof/profile"
	"go.opentelemetry.io/collector/pdata/pprofile"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
)

func roundTrip(t *testing.T, p *profile.Profile, resource map[string]string) pprofile.Profiles {
	t.Helper()
	request, err := new(pprofile.ProtoUnmarshaler).UnmarshalProfiles(Encode(p, resource))
	if err != nil {
		t.Fatal(err)
	}
	return request
}

// samplesOf spells each sample as its type, its value, its functions from the leaf and its attributes.
func samplesOf(request pprofile.Profiles) (lines []string) {
	d := request.Dictionary()
	text := func(index int32) string { return d.StringTable().At(int(index)) }
	for _, p := range request.ResourceProfiles().At(0).ScopeProfiles().At(0).Profiles().All() {
		for _, sample := range p.Samples().All() {
			line := fmt.Sprint(text(p.SampleType().TypeStrindex()), sample.Values().AsRaw())
			for _, index := range d.StackTable().At(int(sample.StackIndex())).LocationIndices().All() {
				function := d.LocationTable().At(int(index)).Lines().At(0).FunctionIndex()
				line += " " + text(d.FunctionTable().At(int(function)).NameStrindex())
			}
			for _, index := range sample.AttributeIndices().All() {
				attribute := d.AttributeTable().At(int(index))
				line += " " + text(attribute.KeyStrindex()) + "=" + attribute.Value().Str()
			}
			lines = append(lines, line)
		}
	}
	return lines
}

func expect(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestEachSampleTypeIsAProfile(t *testing.T) {
	p := stackstest.Profile(stackstest.Stack("main ext4`write", 3), stackstest.Row{Frames: []string{"main"}, Waited: time.Second})
	expect(t, samplesOf(roundTrip(t, p, nil)), []string{
		"samples[3] write main comm=app module=ext4",
		"off_cpu[1000000000] main comm=app module=user state=uninterruptible",
	})
}

func TestLabelsTakeConventionalNames(t *testing.T) {
	p := stackstest.Profile(stackstest.Stack("main", 1))
	p.Sample[0].Label = map[string][]string{schema.LabelContainer: {"c"}, schema.LabelPodUID: {"p"}, schema.LabelThread: {"t"}}
	request := roundTrip(t, p, map[string]string{"host": "box", "service_name": "kprof", "env": "test"})
	expect(t, samplesOf(request), []string{"samples[1] main container.id=c k8s.pod.uid=p thread.name=t"})
	expect(t, request.ResourceProfiles().At(0).Resource().Attributes().AsRaw(), map[string]any{"host.name": "box", "service.name": "kprof", "env": "test"})
}

func TestTablesBeginWithZeroAndRepeatNothing(t *testing.T) {
	p := stackstest.Profile(stackstest.Stack("main f", 1), stackstest.Stack("main f", 2), stackstest.Stack("main", 1))
	p.Sample[0].Location[0].Mapping = nil
	d := roundTrip(t, p, nil).Dictionary()
	expect(t, []int{d.StackTable().Len(), d.LocationTable().Len(), d.FunctionTable().Len(), d.MappingTable().Len(), d.AttributeTable().Len(), d.LinkTable().Len()},
		[]int{3, 3, 3, 2, 5, 1})
	expect(t, []any{d.StringTable().At(0), d.StackTable().At(0).LocationIndices().Len(), d.LocationTable().At(1).MappingIndex()}, []any{"", 0, int32(0)})
}

func TestCountsOfCPUKeepUnevenTotals(t *testing.T) {
	p := stackstest.Profile(stackstest.Stack("main", 1), stackstest.Stack("other", 1))
	p.Sample[1].Value[1] = 15e6
	request := roundTrip(t, p, nil)
	expect(t, samplesOf(request), []string{"samples[2] main comm=app module=user", "samples[3] other comm=app module=user"})
	expect(t, request.ResourceProfiles().At(0).ScopeProfiles().At(0).Profiles().At(0).Period(), int64(5e6))
}

func TestMarkersAreKernelFrames(t *testing.T) {
	d := roundTrip(t, stackstest.Caused(), nil).Dictionary()
	types := map[string]string{}
	for _, location := range d.LocationTable().All() {
		if location.Lines().Len() > 0 {
			function := d.FunctionTable().At(int(location.Lines().At(0).FunctionIndex()))
			types[d.StringTable().At(int(function.NameStrindex()))] = d.AttributeTable().At(int(location.AttributeIndices().At(0))).Value().Str()
		}
	}
	expect(t, []string{types[schema.Writeback], types[schema.WokenBy], types["main"]}, []string{"kernel", "kernel", "native"})
}
