package pprofout

import (
	"cmp"
	"slices"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/symtab"
)

type builder struct {
	profile   *profile.Profile
	notes     schema.Notes
	locations map[*Frame]*profile.Location
	functions map[functionKey]*profile.Function
	mappings  map[*Mapping]*profile.Mapping
	extents   map[schema.Function]bool
	labels    labelSets
}

type functionKey struct {
	systemName, file string
	startLine        int
}

// Build makes a profile that is complete in itself: viewing it needs none of the binaries.
func Build(r *Recording) *profile.Profile {
	b := builder{
		profile: &profile.Profile{
			SampleType:        []*profile.ValueType{{Type: schema.TypeSamples, Unit: "count"}, {Type: r.Type, Unit: r.Unit}},
			DefaultSampleType: r.Type,
			PeriodType:        &profile.ValueType{Type: r.Type, Unit: r.Unit},
			Period:            r.Period,
			TimeNanos:         r.Start.UnixNano(),
			DurationNanos:     int64(r.Duration),
		},
		locations: map[*Frame]*profile.Location{},
		functions: map[functionKey]*profile.Function{},
		mappings:  map[*Mapping]*profile.Mapping{},
		extents:   map[schema.Function]bool{},
		labels:    labelSets{},
	}
	if r.HasOffCPU {
		b.profile.SampleType = append(b.profile.SampleType, &profile.ValueType{Type: schema.TypeOffCPU, Unit: "nanoseconds"})
	}
	for _, row := range r.Rows {
		b.addRow(row)
	}
	b.putMainMappingFirst(r)

	b.notes.Facts = r.Facts
	b.profile.Comments = b.notes.Comments()
	for i, comment := range b.profile.Comments {
		b.profile.Comments[i] = text.Printable(comment)
	}
	return b.profile
}

func (b *builder) addRow(row *Row) {
	frames := row.Frames
	if row.State != "" {
		frames = withoutTracing(frames)
	}
	sample := &profile.Sample{
		Value:    []int64{row.Count, row.Value, row.OffCPU}[:len(b.profile.SampleType)],
		Location: make([]*profile.Location, len(frames)),
	}
	for i, frame := range frames {
		sample.Location[i] = b.location(frame)
	}
	b.labels.apply(sample, row.Task, chargeOf(frames, row.State != ""))
	b.profile.Sample = append(b.profile.Sample, sample)
}

func (b *builder) location(frame *Frame) *profile.Location {
	if location := b.locations[frame]; location != nil {
		return location
	}
	location := &profile.Location{ID: uint64(len(b.profile.Location) + 1), Address: frame.Address, Mapping: b.mapping(frame)}
	b.locations[frame] = location
	b.profile.Location = append(b.profile.Location, location)

	lines := frame.Lines
	if len(lines) == 0 {
		lines = make([]symtab.Line, 1)
	}
	for i, line := range lines {
		if i == len(lines)-1 {
			line.Function = frame.Name // the symbol, which tells a function's parts and clones apart
		}
		if line.Function != "" {
			location.Line = append(location.Line, profile.Line{Function: b.function(line, frame.Verbatim), Line: int64(line.Line)})
		}
	}
	if mapping := location.Mapping; mapping != nil && len(frame.Lines) > 0 {
		mapping.HasFilenames = true
		if frame.Lines[0].Line != 0 {
			mapping.HasLineNumbers, mapping.HasInlineFrames = true, true
		}
	}
	if extent := (schema.Function{Start: frame.Start, Size: frame.Size, SystemName: frame.Name}); frame.Size != 0 && !b.extents[extent] {
		b.extents[extent] = true
		b.notes.Functions = append(b.notes.Functions, extent)
	}
	return location
}

func (b *builder) function(line symtab.Line, verbatim bool) *profile.Function {
	key := functionKey{line.Function, line.File, line.StartLine}
	if function := b.functions[key]; function != nil {
		return function
	}
	name := line.Function
	if !verbatim {
		name = symtab.FunctionName(name)
	}
	function := &profile.Function{
		ID: uint64(len(b.profile.Function) + 1), Name: text.Printable(name), SystemName: text.Printable(line.Function),
		Filename: text.Printable(line.File), StartLine: int64(line.StartLine),
	}
	b.functions[key] = function
	b.profile.Function = append(b.profile.Function, function)
	return function
}

func (b *builder) mapping(frame *Frame) *profile.Mapping {
	const page = 4096
	from := frame.Mapping
	if from == nil {
		return nil
	}
	mapping := b.mappings[from]
	if mapping == nil {
		// HasFunctions keeps pprof from opening a file of that name on the viewer's machine.
		mapping = &profile.Mapping{
			File: text.Printable(from.File), BuildID: from.BuildID, HasFunctions: true,
			Start: from.Start, Limit: from.Limit, Offset: from.Offset,
		}
		if from.Limit == 0 {
			mapping.Start = frame.Address &^ (page - 1)
		}
		b.mappings[from] = mapping
		b.profile.Mapping = append(b.profile.Mapping, mapping)
		for _, module := range from.Modules {
			if !slices.Contains(b.notes.Modules, module) {
				b.notes.Modules = append(b.notes.Modules, module)
			}
		}
	}
	if from.Limit == 0 {
		mapping.Start = min(mapping.Start, frame.Address&^(page-1))
	}
	// A return address may lie just past the end of the code.
	mapping.Limit = max(mapping.Limit, frame.Address+1)
	return mapping
}

func (b *builder) putMainMappingFirst(r *Recording) {
	weights := map[*profile.Mapping]int64{}
	for _, row := range r.Rows {
		for _, frame := range row.Frames {
			if m := frame.Mapping; m != nil && (r.OfProgram && m.IsProgram || !r.OfProgram && m.Kind == schema.KindCore) {
				weights[b.mappings[m]] += row.Count + 1
				break
			}
		}
	}
	slices.SortStableFunc(b.profile.Mapping, func(x, y *profile.Mapping) int { return cmp.Compare(weights[y], weights[x]) })
	for i, mapping := range b.profile.Mapping {
		mapping.ID = uint64(i + 1)
	}
}
