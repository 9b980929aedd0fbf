package pprofout

import (
	"cmp"
	"slices"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/schema"
)

type builder struct {
	profile   *profile.Profile
	notes     schema.Notes
	locations map[*Frame]*profile.Location
	functions map[Line]*profile.Function // with no line number
	mappings  map[*Mapping]*profile.Mapping
	extents   map[schema.Function]bool
	labels    labelSets
	markers   map[string]*Frame
	// These are room for the stack at hand, and for its own part.
	frames, unfolded []*Frame
}

// Build makes a profile that is complete in itself: viewing it needs none of the binaries.
func Build(r *Recording) *profile.Profile {
	b := builder{
		profile: &profile.Profile{
			DefaultSampleType: r.Main.Type,
			PeriodType:        &profile.ValueType{Type: r.Main.Type, Unit: r.Main.Unit},
			Period:            r.Period,
			TimeNanos:         r.Start.UnixNano(),
			DurationNanos:     int64(r.Duration),
		},
		locations: map[*Frame]*profile.Location{},
		functions: map[Line]*profile.Function{},
		mappings:  map[*Mapping]*profile.Mapping{},
		extents:   map[schema.Function]bool{},
		markers:   map[string]*Frame{},
		labels:    newLabelSets(),
	}
	for _, value := range r.ValueTypes {
		b.profile.SampleType = append(b.profile.SampleType, &profile.ValueType{Type: value.Type, Unit: value.Unit})
	}
	for i := range r.Rows {
		b.addRow(&r.Rows[i])
	}
	b.putMainMappingFirst(r)

	b.notes.Metadata = r.Metadata
	b.profile.Comments = b.notes.Comments()
	for i, comment := range b.profile.Comments {
		b.profile.Comments[i] = text.Printable(comment)
	}
	return b.profile
}

func (b *builder) addRow(row *Row) {
	if row.Path != nil {
		b.unfolded = Unfold(b.unfolded[:0], row.Frames, row.Path)
		row = new(*row)
		row.Trace = &Trace{Task: row.Task, Context: row.Context, Frames: b.unfolded}
	}
	frames, task := b.stack(row)
	sample := &profile.Sample{Value: row.Values, Location: make([]*profile.Location, len(frames))}
	for i, frame := range frames {
		sample.Location[i] = b.location(frame)
	}
	b.labels.apply(sample, labelsOf(row, task))
	b.profile.Sample = append(b.profile.Sample, sample)
}

func (b *builder) location(frame *Frame) *profile.Location {
	if location := b.locations[frame]; location != nil {
		return location
	}
	location := &profile.Location{ID: uint64(len(b.profile.Location) + 1), Address: frame.Address, Mapping: b.mapping(frame)}
	b.locations[frame] = location
	b.profile.Location = append(b.profile.Location, location)

	for _, line := range frame.Lines {
		location.Line = append(location.Line, profile.Line{Function: b.function(line), Line: int64(line.Line)})
	}
	if mapping, innermost := location.Mapping, frame.Lines[0]; mapping != nil {
		mapping.HasFilenames = mapping.HasFilenames || innermost.File != ""
		if innermost.Line != 0 {
			mapping.HasLineNumbers, mapping.HasInlineFrames = true, true
		}
	}
	extent := schema.Function{Start: frame.Start, Size: frame.Size, SystemName: frame.Lines[len(frame.Lines)-1].SystemName}
	if frame.Size != 0 && !b.extents[extent] {
		b.extents[extent] = true
		b.notes.Functions = append(b.notes.Functions, extent)
	}
	return location
}

func (b *builder) function(line Line) *profile.Function {
	line.Line = 0
	if function := b.functions[line]; function != nil {
		return function
	}
	function := &profile.Function{
		ID: uint64(len(b.profile.Function) + 1), Name: text.Printable(line.Name), SystemName: text.Printable(line.SystemName),
		Filename: text.Printable(line.File), StartLine: int64(line.StartLine),
	}
	b.functions[line] = function
	b.profile.Function = append(b.profile.Function, function)
	return function
}

func (b *builder) mapping(frame *Frame) *profile.Mapping {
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
		b.mappings[from] = mapping
		b.profile.Mapping = append(b.profile.Mapping, mapping)
		if from.Binary != nil && !slices.Contains(b.notes.Binaries, *from.Binary) {
			b.notes.Binaries = append(b.notes.Binaries, *from.Binary)
		}
		for _, module := range from.Modules {
			if !slices.Contains(b.notes.Modules, module) {
				b.notes.Modules = append(b.notes.Modules, module)
			}
		}
	}
	// A return address may lie just past the end of the code.
	mapping.Limit = max(mapping.Limit, frame.Address+1)
	return mapping
}

func (b *builder) putMainMappingFirst(r *Recording) {
	weights := map[*profile.Mapping]int64{}
	for _, row := range r.Rows {
		first := row.Trace
		for cause := row.Cause; cause != nil; cause = cause.Cause {
			first = cause.Trace
		}
		for _, frame := range first.Frames {
			if m := frame.Mapping; m != nil && (r.OfProgram && m.IsProgram || !r.OfProgram && m.Kind == schema.KindCore) {
				weights[b.mappings[m]] += row.Values[0] + 1
				break
			}
		}
	}
	slices.SortStableFunc(b.profile.Mapping, func(x, y *profile.Mapping) int { return cmp.Compare(weights[y], weights[x]) })
	for i, mapping := range b.profile.Mapping {
		mapping.ID = uint64(i + 1)
	}
}
