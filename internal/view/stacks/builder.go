package stacks

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/schema"
)

const (
	// MaxDepth is the most frames kept of a stack, inlined ones included. A deeper one is marked as truncated.
	MaxDepth = 4096
	// MaxFrames bounds the frames of all distinct stacks together, and so a view's memory.
	MaxFrames = 50_000_000
	// MaxName is the most bytes kept of a name.
	MaxName = 4096
	// maxTotal bounds a total, so that the sum of two weights cannot overflow.
	maxTotal = 1 << 61
)

// Builder adds profiles to a Set one at a time, so that only the sum stays in memory.
type Builder struct {
	set    Set
	frames map[Frame]*Frame
	stacks map[stackKey]*Stack
	size   int // frames in all stacks
	// Scratch space for the stack at hand.
	path, waker []*Frame
	ids         []byte
}

type stackKey struct {
	frames, waker string
	Labels
}

// NewBuilder returns a Builder of an empty set.
func NewBuilder() *Builder {
	return &Builder{
		set: Set{
			Modules: map[string]schema.Module{},
			About:   About{Event: Measure{schema.TypeCPU, Nanoseconds}, metadata: map[string][]string{}},
		},
		frames: map[Frame]*Frame{},
		stacks: map[stackKey]*Stack{},
	}
}

// From adds profiles up.
func From(profiles ...*profile.Profile) (*Set, error) {
	b := NewBuilder()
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
	set := b.set
	set.Whole = set.Total
	b.sortStacks()
	set.relateShared()
	return &set
}

// Add adds a valid profile, which it neither changes nor keeps.
func (b *Builder) Add(p *profile.Profile) error {
	columns, err := findColumns(p)
	if err != nil {
		return err
	}
	set := &b.set
	if set.Profiles > 0 && columns.event != set.Event {
		return fmt.Errorf("it measures %s, which cannot be added to the %s of the other profiles; view them apart",
			columns.event.Title(), set.Event.Title())
	}
	set.Event = columns.event
	set.HasSamples = columns.samples >= 0 && (set.HasSamples || set.Profiles == 0)
	set.HasWaitCounts = set.HasWaitCounts || columns.waits >= 0
	notes := schema.ParseComments(p.Comments)
	set.add(p, notes.Metadata, columns.off >= 0)
	for _, module := range notes.Modules {
		set.learn(schema.Module{Name: clean(module.Name), Kind: clean(module.Kind), Description: clean(module.Description)})
	}

	namer := newNamer(b, p, &notes)
	for _, sample := range p.Sample {
		weight := columns.weigh(sample)
		if min(weight.Samples, weight.On, weight.Off, weight.Waits) < 0 {
			return errors.New("it has negative values, as a difference of profiles does; give kprof diff the two originals")
		}
		if max(weight.Samples, weight.On, weight.Off, weight.Waits) > maxTotal-max(set.Total.Samples, set.Total.On, set.Total.Off, set.Total.Waits) {
			return errors.New("its values are too large to add up, so it is damaged; record it again")
		}
		if weight == (Weight{}) {
			continue
		}
		b.count(namer, sample, weight)
		if b.size > MaxFrames {
			return fmt.Errorf("the stacks have more than the limit of %d million frames; view fewer profiles or a shorter time", MaxFrames/1_000_000)
		}
	}
	return nil
}

func (b *Builder) count(namer *namer, sample *profile.Sample, weight Weight) {
	own, waker, woken := splitAtWaker(sample.Location)
	b.path, b.waker = namer.appendFrames(b.path[:0], own), b.waker[:0]
	if woken {
		b.waker = namer.appendFrames(b.waker, waker)
	}
	pid, _ := numberLabel(sample, schema.LabelPID)
	waiting := weight.Off > 0 || weight.Waits > 0
	key := stackKey{b.identify(b.path), b.identify(b.waker), namer.labels(sample, b.path, waiting)}
	stack := b.stacks[key]
	if stack == nil {
		stack = &Stack{Frames: slices.Clone(b.path), PID: pid, Labels: key.Labels}
		if woken {
			stack.Waker = slices.Clone(b.waker)
		}
		stack.findEnds()
		stack.modules = modulesOf(key.Module, stack.Frames[:stack.Running])
		b.stacks[key] = stack
		b.size += len(b.path) + len(b.waker)
		b.set.Stacks = append(b.set.Stacks, stack)
		b.set.learn(schema.Module{Name: key.Module})
	} else if stack.PID != pid {
		stack.PID = 0
	}
	if kind := label(sample, schema.LabelModuleKind); kind != stack.kind {
		stack.kind = kind
		b.set.learn(schema.Module{Name: key.Module, Kind: kind})
	}
	if length, ok := numberLabel(sample, schema.LabelWaitLength); ok && waiting {
		stack.Lengths.addRow(length, weight)
	}
	b.set.HasContexts = b.set.HasContexts || len(sample.Label[schema.LabelContext]) > 0
	stack.Add(weight)
	b.set.Total.Add(weight)
}

// identify returns a string that is equal for equal lists of frames.
func (b *Builder) identify(frames []*Frame) string {
	b.ids = b.ids[:0]
	for _, frame := range frames {
		b.ids = binary.AppendUvarint(b.ids, uint64(frame.id))
	}
	return string(b.ids)
}

func (b *Builder) intern(frame Frame) *Frame {
	interned := b.frames[frame]
	if interned == nil {
		interned = new(frame)
		interned.id = len(b.frames)
		b.frames[frame] = interned
		b.set.placed = b.set.placed || frame.Subsystem != ""
		if frame.Module != "" {
			b.set.learn(schema.Module{Name: frame.Module})
		}
	}
	return interned
}

// clean cuts a name to MaxName and makes it safe to print.
func clean(name string) string {
	if len(name) > MaxName {
		name = name[:MaxName] + "…"
	}
	return text.Printable(name)
}
