package pprof

import (
	"encoding/binary"
	"slices"

	"github.com/google/pprof/profile"
)

// mergedTables holds one copy of each sample type, mapping, function and location of a sum.
type mergedTables struct {
	sum       *profile.Profile
	mappings  map[mappingKey]*profile.Mapping
	functions map[functionKey]*profile.Function
	locations map[string]*profile.Location
	taken     map[*profile.Location]*profile.Location // from the profile at hand
	key       []byte                                  // scratch space
}

// mappingKey has the name, since all built-in modules have the same range and no build ID.
// It lacks the limit, which grows by a return address past the end.
type mappingKey struct {
	file, buildID string
	start, offset uint64
	hasFunctions  bool
}

type functionKey struct {
	name, systemName, file string
	startLine              int64
}

func newMergedTables() mergedTables {
	return mergedTables{
		sum: &profile.Profile{}, mappings: map[mappingKey]*profile.Mapping{}, functions: map[functionKey]*profile.Function{},
		locations: map[string]*profile.Location{}, taken: map[*profile.Location]*profile.Location{},
	}
}

// begin takes what only the first profile decides.
func (t *mergedTables) begin(p Stream) {
	t.sum.DefaultSampleType, t.sum.PeriodType, t.sum.DocURL = p.DefaultSampleType, p.PeriodType, p.DocURL
	t.sum.DropFrames, t.sum.KeepFrames = p.DropFrames, p.KeepFrames
	if len(p.Mapping) > 0 {
		t.mapping(p.Mapping[0])
	}
}

// addTypes returns the column of the sum for each of a profile's sample types.
func (t *mergedTables) addTypes(p Stream) []int {
	sum, columns := t.sum, make([]int, 0, len(p.SampleType))
	main := Stream{Profile: sum}.MainType()
	for _, sampleType := range p.SampleType {
		at := 0
		for at < len(sum.SampleType) && (!sameType(sum.SampleType[at], sampleType) || slices.Contains(columns, at)) {
			at++
		}
		if at == len(sum.SampleType) {
			sum.SampleType = append(sum.SampleType, &profile.ValueType{Type: sampleType.Type, Unit: sampleType.Unit})
			if main != "" {
				sum.DefaultSampleType = main
			}
		}
		columns = append(columns, at)
	}
	if sameType(sum.PeriodType, p.PeriodType) {
		sum.Period = max(sum.Period, p.Period)
	}
	if sum.DropFrames != p.DropFrames || sum.KeepFrames != p.KeepFrames {
		sum.DropFrames, sum.KeepFrames = "", ""
	}
	return columns
}

func sameType(a, b *profile.ValueType) bool {
	return a == b || a != nil && b != nil && a.Type == b.Type && a.Unit == b.Unit
}

func (t *mergedTables) location(from *profile.Location) *profile.Location {
	if known := t.taken[from]; known != nil {
		return known
	}
	location := &profile.Location{Address: from.Address, IsFolded: from.IsFolded, Line: slices.Clone(from.Line)}
	t.key = t.key[:0]
	add := func(number uint64) { t.key = binary.AppendUvarint(t.key, number) }
	add(from.Address)
	if from.Mapping == nil {
		add(0)
	} else {
		location.Mapping = t.mapping(from.Mapping)
		add(location.Mapping.ID)
	}
	for i := range location.Line {
		line := &location.Line[i]
		line.Function = t.function(line.Function)
		add(line.Function.ID)
		add(uint64(line.Line))
		add(uint64(line.Column))
	}
	if known := t.locations[string(t.key)]; known != nil {
		location = known
	} else {
		location.ID = uint64(len(t.sum.Location) + 1)
		t.locations[string(t.key)], t.sum.Location = location, append(t.sum.Location, location)
	}
	t.taken[from] = location
	return location
}

func (t *mergedTables) mapping(from *profile.Mapping) *profile.Mapping {
	key := mappingKey{from.File, from.BuildID, from.Start, from.Offset, from.HasFunctions}
	m := t.mappings[key]
	if m == nil {
		m = new(*from)
		m.ID = uint64(len(t.sum.Mapping) + 1)
		t.mappings[key], t.sum.Mapping = m, append(t.sum.Mapping, m)
	}
	m.Limit = max(m.Limit, from.Limit)
	m.HasFilenames = m.HasFilenames || from.HasFilenames
	m.HasLineNumbers = m.HasLineNumbers || from.HasLineNumbers
	m.HasInlineFrames = m.HasInlineFrames || from.HasInlineFrames
	return m
}

func (t *mergedTables) function(from *profile.Function) *profile.Function {
	key := functionKey{from.Name, from.SystemName, from.Filename, from.StartLine}
	if t.functions[key] == nil {
		function := new(*from)
		function.ID = uint64(len(t.sum.Function) + 1)
		t.functions[key], t.sum.Function = function, append(t.sum.Function, function)
	}
	return t.functions[key]
}
