// Package otlp turns a pprof profile into an OTLP export request.
// It writes the wire format itself, since the generated types would be paid for at every start of kprof.
package otlp

import (
	"cmp"
	"crypto/rand"
	"maps"
	"slices"

	"github.com/google/pprof/profile"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/kprof/kprof/internal/schema"
)

// Path is where a collector takes profiles over HTTP.
const Path = "/v1development/profiles"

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

type encoder struct {
	mappings, locations, functions, strings, attributes, stacks *table

	locationIndices map[*profile.Location]uint64
}

// Encode returns a request with a profile for each of p's sample types but the count of samples.
func Encode(p *profile.Profile, resource map[string]string) []byte {
	e := &encoder{
		mappings: newTable(dictionaryMappings, nil), locations: newTable(dictionaryLocations, nil),
		functions: newTable(dictionaryFunctions, nil), strings: newTable(dictionaryStrings, nil),
		attributes: newTable(dictionaryAttributes, nil), stacks: newTable(dictionaryStacks, nil),
		locationIndices: map[*profile.Location]uint64{},
	}
	scope := message{}.bytes(scopeProfilesScope, message{}.bytes(scopeName, []byte("kprof")))
	for column, sampleType := range p.SampleType {
		if sampleType.Type != schema.TypeSamples && slices.ContainsFunc(p.Sample, func(s *profile.Sample) bool { return s.Value[column] != 0 }) {
			scope = scope.bytes(scopeProfilesProfiles, e.profile(p, column))
		}
	}
	var origin message
	for _, name := range slices.Sorted(maps.Keys(resource)) {
		key := message{}.bytes(attributeKey, []byte(conventionalName(name)))
		origin = origin.bytes(resourceAttributes, withValue(key, resource[name]))
	}
	links := newTable(dictionaryLinks, message{}.bytes(linkTraceID, make([]byte, 16)).bytes(linkSpanID, make([]byte, 8)))
	dictionary := slices.Concat(e.mappings.encoded, e.locations.encoded, e.functions.encoded, links.encoded,
		e.strings.encoded, e.attributes.encoded, e.stacks.encoded)
	return message{}.
		bytes(requestResourceProfiles, message{}.bytes(resourceProfilesResource, origin).bytes(resourceProfilesScopes, scope)).
		bytes(requestDictionary, dictionary)
}

// Rejected reads an answer of success, which may still say that some profiles were not taken, and why.
func Rejected(answer []byte) (profiles uint64, why string) {
	partial, _ := protowire.ConsumeBytes(message(answer).find(responsePartialSuccess, protowire.BytesType))
	profiles, _ = protowire.ConsumeVarint(message(partial).find(partialRejected, protowire.VarintType))
	why, _ = protowire.ConsumeString(message(partial).find(partialMessage, protowire.BytesType))
	return profiles, why
}

func (e *encoder) profile(p *profile.Profile, column int) message {
	m := message{}.bytes(profileSampleType, e.valueType(p.SampleType[column]))
	for _, sample := range p.Sample {
		if sample.Value[column] != 0 {
			m = m.bytes(profileSamples, e.sample(sample, column))
		}
	}
	id := make([]byte, 16)
	_, _ = rand.Read(id)
	return m.fixed64(profileTime, uint64(p.TimeNanos)).number(profileDuration, uint64(p.DurationNanos)).
		bytes(profilePeriodType, e.valueType(p.PeriodType)).number(profilePeriod, uint64(p.Period)).bytes(profileID, id)
}

func (e *encoder) valueType(t *profile.ValueType) message {
	return message{}.number(valueTypeType, e.text(t.Type)).number(valueTypeUnit, e.text(t.Unit))
}

func (e *encoder) sample(s *profile.Sample, column int) message {
	locations := make([]uint64, len(s.Location))
	for i, location := range s.Location {
		locations[i] = e.location(location)
	}
	var attributes []uint64
	for _, name := range slices.Sorted(maps.Keys(s.Label)) {
		attributes = append(attributes, e.attribute(conventionalName(name), s.Label[name][0]))
	}
	return message{}.number(sampleStack, e.stacks.add(message{}.packed(stackLocations, locations...))).
		packed(sampleAttributes, attributes...).packed(sampleValues, uint64(s.Value[column]))
}

func (e *encoder) location(l *profile.Location) uint64 {
	if index, known := e.locationIndices[l]; known {
		return index
	}
	m := message{}.number(locationMapping, e.mapping(l.Mapping)).number(locationAddress, l.Address)
	for _, line := range l.Line {
		m = m.bytes(locationLines, message{}.number(lineFunction, e.function(line.Function)).number(lineNumber, uint64(line.Line)))
	}
	frameType := "native"
	if l.Address >= schema.KernelSpace {
		frameType = "kernel"
	}
	e.locationIndices[l] = e.locations.add(m.packed(locationAttributes, e.attribute("profile.frame.type", frameType)))
	return e.locationIndices[l]
}

func (e *encoder) mapping(from *profile.Mapping) uint64 {
	from = cmp.Or(from, &profile.Mapping{})
	m := message{}.number(mappingStart, from.Start).number(mappingLimit, from.Limit).
		number(mappingOffset, from.Offset).number(mappingFile, e.text(from.File))
	if from.BuildID != "" {
		m = m.packed(mappingAttributes, e.attribute("process.executable.build_id.gnu", from.BuildID))
	}
	return e.mappings.add(m)
}

func (e *encoder) function(f *profile.Function) uint64 {
	return e.functions.add(message{}.number(functionName, e.text(f.Name)).number(functionSystemName, e.text(f.SystemName)).
		number(functionFile, e.text(f.Filename)).number(functionStartLine, uint64(f.StartLine)))
}

func (e *encoder) attribute(key, value string) uint64 {
	return e.attributes.add(withValue(message{}.number(attributeKey, e.text(key)), value))
}

func withValue(key message, value string) message {
	return key.bytes(attributeValue, message{}.bytes(anyValueString, []byte(value)))
}

func (e *encoder) text(s string) uint64 { return e.strings.add(message(s)) }
