package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pprofile"
	"go.opentelemetry.io/collector/pdata/pprofile/pprofileotlp"

	"github.com/kprof/kprof/internal/serve/otlp"
	"github.com/kprof/kprof/internal/view/stacks/stackstest"
	"github.com/kprof/kprof/test/harness"
)

// describe spells out every field that kprof writes, as the collector's decoder reads it.
func describe(all pprofile.Profiles) string {
	var out strings.Builder
	d := all.Dictionary()
	text := func(index int32) string { return d.StringTable().At(int(index)) }
	attributes := func(indices pcommon.Int32Slice) (pairs []string) {
		for _, index := range indices.All() {
			attribute := d.AttributeTable().At(int(index))
			pairs = append(pairs, text(attribute.KeyStrindex())+"="+attribute.Value().Str())
		}
		return pairs
	}
	kind := func(t pprofile.ValueType) string { return text(t.TypeStrindex()) + "/" + text(t.UnitStrindex()) }
	resource := all.ResourceProfiles().At(0)
	fmt.Fprintln(&out, resource.Resource().Attributes().AsRaw(), resource.ScopeProfiles().At(0).Scope().Name(), d.LinkTable().Len())
	for _, p := range resource.ScopeProfiles().At(0).Profiles().All() {
		fmt.Fprintln(&out, kind(p.SampleType()), p.Time().AsTime(), time.Duration(p.DurationNano()), kind(p.PeriodType()), p.Period(), !p.ProfileID().IsEmpty())
		for _, sample := range p.Samples().All() {
			fmt.Fprintln(&out, "", sample.Values().AsRaw(), attributes(sample.AttributeIndices()))
			for _, index := range d.StackTable().At(int(sample.StackIndex())).LocationIndices().All() {
				location := d.LocationTable().At(int(index))
				m, line := d.MappingTable().At(int(location.MappingIndex())), location.Lines().At(0)
				f := d.FunctionTable().At(int(line.FunctionIndex()))
				fmt.Fprintf(&out, "  %x %s %s %s:%d from %d %s in %s %x-%x+%x %s\n",
					location.Address(), text(f.NameStrindex()), text(f.SystemNameStrindex()), text(f.FilenameStrindex()), line.Line(), f.StartLine(),
					attributes(location.AttributeIndices()), text(m.FilenameStrindex()), m.MemoryStart(), m.MemoryLimit(), m.FileOffset(), attributes(m.AttributeIndices()))
			}
		}
	}
	return out.String()
}

func TestEveryFieldSurvivesTheCollectorsDecoder(t *testing.T) {
	p := stackstest.Profile(stackstest.Stack("main ext4`write", 3), stackstest.Row{Frames: []string{"main"}, Waited: time.Second})
	p.Sample[0].Label["pod_uid"] = []string{"1-2"}
	write, caller := p.Sample[0].Location[0], p.Sample[0].Location[1]
	write.Address, write.Mapping.Start, write.Mapping.Limit = 0xffffffff81000010, 0xffffffff81000000, 0xffffffff82000000
	write.Line[0].Function.SystemName, write.Line[0].Function.StartLine = "write.cold", 40
	caller.Address, caller.Mapping.Start, caller.Mapping.Limit, caller.Mapping.Offset = 0x5010, 0x5000, 0x6000, 0x1000
	caller.Mapping.File, caller.Mapping.BuildID = "/bin/app", "abcd"

	request := pprofileotlp.NewExportRequest()
	harness.Must(t, request.UnmarshalProto(otlp.Encode(p, map[string]string{"host": "box", "env": "test"})))
	const want = `map[env:test host.name:box] kprof 1
samples/count 2026-01-31 03:00:00 +0000 UTC 10s cpu/nanoseconds 10000000 true
 [3] [comm=app module=ext4 k8s.pod.uid=1-2]
  ffffffff81000010 write write.cold fs/ext4/file.c:42 from 40 [profile.frame.type=kernel] in [ext4] ffffffff81000000-ffffffff82000000+0 [process.executable.build_id.htlhash=0e47c336deca97bc684c056eac9a0a61]
  5010 main main fs/app/file.c:42 from 0 [profile.frame.type=native] in /bin/app 5000-6000+1000 [process.executable.build_id.gnu=abcd]
off_cpu/nanoseconds 2026-01-31 03:00:00 +0000 UTC 10s cpu/nanoseconds 10000000 true
 [1000000000] [comm=app module=user state=uninterruptible]
  5010 main main fs/app/file.c:42 from 0 [profile.frame.type=native] in /bin/app 5000-6000+1000 [process.executable.build_id.gnu=abcd]
`
	if got := describe(request.Profiles()); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestPartialSuccessIsRead(t *testing.T) {
	response := pprofileotlp.NewExportResponse()
	response.PartialSuccess().SetRejectedProfiles(300)
	response.PartialSuccess().SetErrorMessage("too old")
	answer, err := response.MarshalProto()
	harness.Must(t, err)
	if count, why := otlp.Rejected(answer); !otlp.IsResponse(answer) || count != 300 || why != "too old" {
		t.Errorf("read %d, %q", count, why)
	}
	for length := range answer {
		if count, _ := otlp.Rejected(answer[:length]); count != 0 {
			t.Errorf("read %d from the first %d bytes", count, length)
		}
	}
}
