// Package otlp turns a pprof profile into an OTLP export request, and reads the answer to it over HTTP or gRPC.
package otlp

import (
	"crypto/rand"
	"maps"
	"slices"

	"github.com/google/pprof/profile"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pprofile"

	"github.com/kprof/kprof/internal/schema"
)

// Path is where a collector takes profiles over HTTP.
const Path = "/v1development/profiles"

// Columns returns the sample types of which Encode makes a profile: all but the count of samples, and any whose values are all zero.
func Columns(p *profile.Profile) (columns []int) {
	for column, sampleType := range p.SampleType {
		if sampleType.Type != schema.TypeSamples && slices.ContainsFunc(p.Sample, func(s *profile.Sample) bool { return s.Value[column] != 0 }) {
			columns = append(columns, column)
		}
	}
	return columns
}

// Encode returns an export request with a profile for each of p's Columns. It reads what p's comments say of binaries.
// The resource's labels say where the profile is from.
func Encode(p *profile.Profile, resource map[string]string) []byte {
	request := pprofile.NewProfiles()
	d := newDictionary(request.Dictionary(), newCode(p))
	scope := request.ResourceProfiles().AppendEmpty().ScopeProfiles().AppendEmpty()
	scope.Scope().SetName("kprof")
	for _, column := range Columns(p) {
		fillProfile(scope.Profiles().AppendEmpty(), d, p, column)
	}
	// OTLP gives ProfilesData, which this writes, the same fields as an export request.
	// Marshalling fails only for a malformed dictionary or resource attribute, which the code above cannot produce.
	encoded, _ := new(pprofile.ProtoMarshaler).MarshalProfiles(request)
	return withResource(encoded, resource)
}

// withResource gives an encoded request its resource. pprofile would move the strings of the attributes into the dictionary,
// where Parca does not look: it refuses a request whose keys seem empty.
func withResource(request []byte, labels map[string]string) []byte {
	const resourceProfiles, resource, attributes, key, value, stringValue = 1, 1, 1, 1, 2, 1
	var encoded []byte
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		pair := appendField(nil, key, []byte(conventionalName(name)))
		pair = appendField(pair, value, appendField(nil, stringValue, []byte(labels[name])))
		encoded = appendField(encoded, attributes, pair)
	}
	return replaceField(request, resourceProfiles, replaceField(find(request, resourceProfiles).bytes, resource, encoded))
}

// fillProfile copies one column of p's values.
func fillProfile(to pprofile.Profile, d *dictionary, p *profile.Profile, column int) {
	var id pprofile.ProfileID
	_, _ = rand.Read(id[:]) // it never fails
	to.SetProfileID(id)
	to.SetTime(pcommon.Timestamp(p.TimeNanos))
	to.SetDurationNano(uint64(p.DurationNanos))
	sampleType, periodType, period, unit := p.SampleType[column], p.PeriodType, p.Period, int64(1)
	if (schema.ValueType{Type: sampleType.Type, Unit: sampleType.Unit}) == schema.CPU {
		// Receivers know CPU time as a count of periods. Only that has the name process_cpu in Pyroscope.
		unit = commonPeriod(p, column)
		sampleType, periodType, period = &profile.ValueType{Type: schema.Samples.Type, Unit: schema.Samples.Unit}, sampleType, unit
	}
	to.SetPeriod(period)
	fillValueType(to.PeriodType(), d, periodType)
	fillValueType(to.SampleType(), d, sampleType)
	for _, from := range p.Sample {
		if from.Value[column] == 0 {
			continue
		}
		// OTLP would let one sample hold all the times of a stack, but Pyroscope refuses a sample with several values.
		sample := to.Samples().AppendEmpty()
		sample.SetStackIndex(d.stack(from.Location))
		for _, name := range slices.Sorted(maps.Keys(from.Label)) {
			sample.AttributeIndices().Append(d.attribute(conventionalName(name), from.Label[name][0]))
		}
		sample.Values().Append(from.Value[column] / unit)
		if at, hasTime := timeOf(from); hasTime {
			sample.TimestampsUnixNano().Append(uint64(p.TimeNanos + min(at, p.DurationNanos)))
		}
	}
}

// commonPeriod returns the greatest common divisor of p's period and a column's values, so that counts of it keep every total.
// That is the period itself, unless samples differ in worth.
func commonPeriod(p *profile.Profile, column int) int64 {
	period := p.Period
	for _, sample := range p.Sample {
		for rest := sample.Value[column]; rest != 0; {
			period, rest = rest, period%rest
		}
	}
	return period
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
