// Package otlp turns a pprof profile into an OTLP export request, and reads the collector's response.
package otlp

import (
	"crypto/rand"
	"fmt"
	"maps"
	"slices"

	"github.com/google/pprof/profile"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pprofile"

	"github.com/kprof/kprof/internal/schema"
)

// Path is where a collector takes profiles over HTTP.
const Path = "/v1development/profiles"

// Encode returns an export request with a profile for each of p's sample types. It leaves out the count of samples,
// and any type whose values are all zero. The resource's labels say where the profile is from.
func Encode(p *profile.Profile, resource map[string]string) []byte {
	request := pprofile.NewProfiles()
	d := newDictionary(request.Dictionary())
	origin := request.ResourceProfiles().AppendEmpty()
	for _, name := range slices.Sorted(maps.Keys(resource)) {
		origin.Resource().Attributes().PutStr(conventionalName(name), resource[name])
	}
	scope := origin.ScopeProfiles().AppendEmpty()
	scope.Scope().SetName("kprof")
	for column, sampleType := range p.SampleType {
		if sampleType.Type != schema.TypeSamples && slices.ContainsFunc(p.Sample, func(s *profile.Sample) bool { return s.Value[column] != 0 }) {
			fillProfile(scope.Profiles().AppendEmpty(), d, p, column)
		}
	}
	// OTLP gives ProfilesData, which this writes, the same fields as an export request.
	// Marshalling fails only for a malformed dictionary or resource attribute, which the code above cannot produce.
	encoded, _ := new(pprofile.ProtoMarshaler).MarshalProfiles(request)
	return encoded
}

// fillProfile copies one column of p's values.
func fillProfile(to pprofile.Profile, d *dictionary, p *profile.Profile, column int) {
	var id pprofile.ProfileID
	_, _ = rand.Read(id[:]) // it never fails
	to.SetProfileID(id)
	to.SetTime(pcommon.Timestamp(p.TimeNanos))
	to.SetDurationNano(uint64(p.DurationNanos))
	to.SetPeriod(p.Period)
	fillValueType(to.PeriodType(), d, p.PeriodType)
	fillValueType(to.SampleType(), d, p.SampleType[column])
	// The times of one stack and set of labels go in one sample, as OTLP asks.
	timed := map[string]pprofile.Sample{}
	for _, from := range p.Sample {
		if from.Value[column] == 0 {
			continue
		}
		stack, attributes := d.stack(from.Location), []int32(nil)
		for _, name := range slices.Sorted(maps.Keys(from.Label)) {
			attributes = append(attributes, d.attribute(conventionalName(name), from.Label[name][0]))
		}
		at, hasTime := timeOf(from)
		var identity string
		if hasTime {
			identity = fmt.Sprint(stack, attributes)
		}
		sample, known := timed[identity]
		if !known {
			sample = to.Samples().AppendEmpty()
			sample.SetStackIndex(stack)
			sample.AttributeIndices().FromRaw(attributes)
		}
		sample.Values().Append(from.Value[column])
		if hasTime {
			timed[identity] = sample
			sample.TimestampsUnixNano().Append(uint64(p.TimeNanos + at))
		}
	}
}

// timeOf returns the nanoseconds from a profile's start to a sample of its timeline.
func timeOf(sample *profile.Sample) (at int64, hasTime bool) {
	for _, label := range []string{schema.LabelWaitStart, schema.LabelTime} {
		if values := sample.NumLabel[label]; len(values) > 0 {
			return max(values[0], 0), true
		}
	}
	return 0, false
}

func fillValueType(to pprofile.ValueType, d *dictionary, from *profile.ValueType) {
	to.SetTypeStrindex(d.text(from.Type))
	to.SetUnitStrindex(d.text(from.Unit))
}

// conventionalName gives a label OpenTelemetry's name for it, where there is one.
func conventionalName(label string) string {
	switch label {
	case "service_name":
		return "service.name"
	case "host":
		return "host.name"
	case schema.LabelThread:
		return "thread.name"
	case schema.LabelContainer:
		return "container.id"
	case schema.LabelPodUID:
		return "k8s.pod.uid"
	}
	return label
}
