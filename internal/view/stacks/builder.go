package stacks

import (
	"hash/maphash"
	"time"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/schema"
)

const (
	// MaxDepth is the most frames kept of a stack, inlined ones included. A deeper one is marked as truncated.
	MaxDepth = 4096
	// MaxName is the most bytes kept of a name.
	MaxName  = 4096
	maxTotal = pprof.MaxTotal
)

// Builder adds profiles to a Set one at a time, so that only the sum stays in memory.
type Builder struct {
	// Keep, if it is set before the first Add, chooses the labels that stacks keep besides the usual ones, which are ByLabels
	// and those of locks and allocations. Each label splits stacks, and so costs memory. It is also asked about ByAddress and NativeFrames.
	Keep func(label string) bool
	// Tagger, if it is set, gives each sample of a profile its Stack.Tag, from the locations of its own thread and its cause.
	Tagger func(*profile.Profile) func(sample *profile.Sample, own []*profile.Location) int
	// TagsLines, if it is set, says that the Tagger wants the lines of a runtime's functions, and not the interpreter's instructions.
	TagsLines func() bool
	// OnlyFunctions leaves out lines and call sites, so that far fewer frames differ.
	OnlyFunctions bool

	// observe, if it is set, is given each sample's stack and moment, either of which may be nil.
	// The Builder then keeps no moments, and never shortens a stack.
	observe func(*Stack, *Moment)

	set    Set
	frames map[Frame]*Frame
	paths  paths
	stacks map[stackKey]*Stack
	kinds  map[stackKind]int
	labels map[string]schema.Labels
	kept   map[string]bool // the answers of Keep
	budget
	// pathsOfLocations saves naming the frames of each of a profile's rows, when many have one stack.
	pathsOfLocations map[digest]*callPath
	// Scratch space for the stack at hand.
	path, shortened []*Frame
	names           []string
	spelled         []byte
}

type stackKey struct {
	frames, waker *callPath
	tag           int
	kind          int // of Builder.kinds
}

// stackKind is what many stacks have in common. It is numbered, to keep their keys small.
type stackKind struct {
	held  bool
	event Value
	Labels
}

func (b *Builder) kindOf(kind stackKind) int {
	number, known := b.kinds[kind]
	if !known {
		number = len(b.kinds)
		b.kinds[kind] = number
	}
	return number
}

// NewBuilder returns a Builder of an empty set.
func NewBuilder() *Builder {
	return &Builder{
		set: Set{
			Modules: map[string]schema.Module{},
			About: About{
				Event: Measure{schema.TypeCPU, Nanoseconds}, metadata: map[string][]string{}, types: map[Value]*recorded{},
				labels: map[string]bool{schema.LabelComm: true, schema.LabelModule: true, schema.LabelSubsystem: true, schema.LabelContext: true},
			},
		},
		frames: map[Frame]*Frame{},
		paths:  paths{seed: maphash.MakeSeed(), byHash: map[uint64]*callPath{}},
		stacks: map[stackKey]*Stack{},
		kinds:  map[stackKind]int{},
		labels: map[string]schema.Labels{},
		kept:   map[string]bool{},
		budget: budget{depth: MaxDepth, momentsToJoin: 1 << 20},
	}
}

// KeepMost is a Builder.Keep for views that cannot know what they will be asked.
// It leaves out only what Moments and Lengths hold in less memory, the address of the leaf, and NativeFrames.
func KeepMost(label string) bool {
	return label != schema.LabelTime && label != schema.LabelWaitStart && label != schema.LabelWaitLength && label != string(ByAddress) && label != NativeFrames
}

// From adds profiles up, with the labels of KeepMost.
func From(profiles ...*profile.Profile) (*Set, error) { return FromKeeping(KeepMost, profiles...) }

// FromKeeping adds profiles up, with a Builder.Keep, which may be nil.
func FromKeeping(keep func(label string) bool, profiles ...*profile.Profile) (*Set, error) {
	b := NewBuilder()
	b.Keep = keep
	for _, p := range profiles {
		if err := b.Add(p); err != nil {
			return nil, err
		}
	}
	return b.Set(), nil
}

// Set returns the sum, which does not depend on the order in which profiles were added.
// The Builder must not be used afterwards.
func (b *Builder) Set() *Set {
	b.warnOfShortening()
	set := b.set
	set.Whole, set.All = set.Total, set.Total
	b.sortStacks()
	set.relateShared()
	set.settleMoments()
	return &set
}

// Add adds a valid profile, as AddStream does.
func (b *Builder) Add(p *profile.Profile) error { return b.AddStream(pprof.Stream{Profile: p}) }

// AddStream adds a valid profile, which it neither changes nor keeps. An error leaves the sum as it was, unless it is a pprof.Fatal.
func (b *Builder) AddStream(stream pprof.Stream) error {
	p := stream.Profile
	set, notes := &b.set, schema.ParseComments(p.Comments)
	columns, err := findColumns(p, &notes)
	if err != nil {
		return err
	}
	survey, err := stream.Survey()
	if err != nil {
		return err
	}
	for _, column := range columns.all {
		if survey.Totals[column.index] > maxTotal-column.value.Of(set.Total) {
			return pprof.ErrOverflow
		}
	}
	if err := set.addTypes(columns, time.Duration(max(p.DurationNanos, 0)), notes.Metadata); err != nil {
		return err
	}
	set.HasSamples = columns.samples >= 0 && (set.HasSamples || set.Profiles == 0)
	set.HasWaitCounts = set.HasWaitCounts || columns.waits >= 0
	set.add(p, &notes, survey.Samples > 0, columns.off >= 0)
	for _, module := range notes.Modules {
		set.learn(schema.Module{Name: clean(module.Name), Kind: clean(module.Kind), Description: clean(module.Description)})
	}

	b.earn(stream)
	b.pathsOfLocations = map[digest]*callPath{}
	namer, clock := newNamer(b, p, &notes), set.newClock(stream, survey, columns, &notes)
	for sample := range stream.All() {
		weight, event := columns.weigh(sample)
		var stack *Stack
		if weight != (Weight{}) {
			stack = b.count(namer, sample, event, weight)
		}
		switch isTimed := stack != nil && clock != nil; {
		case b.observe != nil && isTimed:
			b.observe(stack, new(clock.moment(sample, event, weight)))
		case b.observe != nil:
			b.observe(stack, nil)
		case isTimed:
			stack.Moments = append(stack.Moments, clock.moment(sample, event, weight))
			b.moments++
		}
		if err := b.keepWithinBudget(); err != nil {
			return pprof.Fatal{Err: err}
		}
	}
	return nil
}

// count adds a row to its stack, and returns that.
func (b *Builder) count(namer *namer, sample *profile.Sample, event Value, weight Weight) *Stack {
	own, waker, marker := splitAtLink(sample.Location)
	own = namer.shown(own)
	path := namer.pathOf(own)
	waiting := weight.Off > 0 || weight.Waits > 0
	held, labels := marker == schema.HeldBy, namer.labels(sample, own, path.frames, waiting)
	key := stackKey{frames: path, kind: b.kindOf(stackKind{held, event, labels})}
	if namer.tag != nil {
		key.tag = namer.tag(sample, own)
	}
	if marker != "" {
		key.waker = namer.pathOf(namer.shown(waker))
	}
	pid, _ := numberLabel(sample, schema.LabelPID)
	stack := b.stacks[key]
	if stack == nil {
		stack = &Stack{Event: event, PID: pid, Tag: key.tag, Labels: labels, held: held}
		stack.setPaths(key)
		b.stacks[key] = stack
		b.set.Stacks = append(b.set.Stacks, stack)
		b.set.learn(schema.Module{Name: labels.Module})
	} else if stack.PID != pid {
		stack.PID = 0
	}
	if kind := label(sample, schema.LabelModuleKind); kind != stack.kind {
		stack.kind = kind
		b.set.learn(schema.Module{Name: labels.Module, Kind: kind})
	}
	if length, ok := numberLabel(sample, schema.LabelWaitLength); ok && event.IsWaiting() {
		stack.Lengths.addRow(length, event.Of(weight), event.Count(weight))
	}
	b.set.HasContexts = b.set.HasContexts || len(sample.Label[schema.LabelContext]) > 0
	stack.Add(weight)
	b.set.Total.Add(weight)
	return stack
}

// setPaths gives a stack the frames of its key, and what follows from them.
func (s *Stack) setPaths(key stackKey) {
	s.Frames = key.frames.frames
	if key.waker != nil {
		s.Waker = key.waker.frames
	}
	s.findEnds()
	s.modules = modulesOf(s.Module, s.Frames[:s.Running])
}

func (b *Builder) intern(frame Frame) *Frame {
	interned := b.frames[frame]
	if interned == nil {
		interned = new(frame)
		interned.id = len(b.frames)
		b.frames[frame] = interned
		b.nameBytes += bytesOfFrame + len(frame.CallSite)
		b.set.placed = b.set.placed || frame.Subsystem != ""
		if frame.Module != "" {
			b.set.learn(schema.Module{Name: frame.Module})
		}
	}
	return interned
}
