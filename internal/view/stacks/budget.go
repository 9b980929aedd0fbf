package stacks

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kprof/kprof/internal/formats/pprof"
)

// A small file can unpack to a huge number of frames, so what a Set may hold follows the size of its files.
// The first megabyte earns the base, and each further byte far more than a byte of a real recording needs.
const (
	firstMegabyte = 1 << 20

	baseFrames, framesPerByte = 8 << 20, 32
	// A stack's other fields count as this many frames.
	framesOfStack = 32
	// MaxFrames bounds the frames of all distinct call paths together, however large the files.
	MaxFrames = 64 << 20

	// These bound the bytes of distinct frames, and of distinct sets of labels.
	baseNameBytes, nameBytesPerByte = 64 << 20, 512
	bytesOfFrame                    = 300
)

// LeftOut names the frame that stands for the middle of a stack that was shortened to save memory.
const LeftOut = "[frames left out]"

// Stacks are never made shorter than this, since that would save little.
const leastDepth = 16

// budget keeps a Builder's memory in proportion to its input.
type budget struct {
	inputBytes, nameBytes int
	depth                 int // the most frames that a path may have
	// Moments are joined when there are this many, and that number then grows.
	moments, momentsToJoin int
}

// earn counts a profile that was never a file as the largest of them, since kprof has just recorded it.
func (b *budget) earn(p pprof.Stream) { b.inputBytes += cmp.Or(p.FileSize, pprof.MaxBytes) }

// LimitDepth has stacks lose their middle beyond so many frames, for a view that looks only at their ends. Call it before Add.
func (b *Builder) LimitDepth(frames int) { b.depth = frames }

func (b *budget) allowed(base, perByte int) int {
	return base + perByte*max(b.inputBytes-firstMegabyte, 0)
}

func (b *Builder) isOverBudget() bool {
	return b.paths.size > MaxFrames || b.paths.size+framesOfStack*len(b.set.Stacks) > b.allowed(baseFrames, framesPerByte)
}

// keepWithinBudget is called after each sample.
func (b *Builder) keepWithinBudget() error {
	if limit := b.allowed(baseNameBytes, nameBytesPerByte); b.nameBytes > limit {
		return fmt.Errorf("its frames and labels would take over %d MiB of memory, the limit for a file of its size; "+
			"if it is a real profile, unpack it with gunzip first", limit>>20)
	}
	if b.observe != nil && b.paths.size > MaxFrames {
		return fmt.Errorf("its distinct stacks have over %d frames, the limit for filtering; filter fewer profiles at a time", MaxFrames)
	}
	for b.observe == nil && b.isOverBudget() && b.depth > leastDepth {
		b.halveDepth()
	}
	if b.moments >= b.momentsToJoin {
		b.moments = 0
		for _, stack := range b.set.Stacks {
			stack.Moments = joinMoments(stack.Moments, true)
			b.moments += len(stack.Moments)
		}
		b.momentsToJoin = max(b.momentsToJoin, 2*b.moments)
	}
	return nil
}

// pathOf interns some frames, or if they are too many, their leaf's and their root's ends.
func (b *Builder) pathOf(frames []*Frame) *callPath {
	if half := b.depth / 2; len(frames) > b.depth {
		b.shortened = append(append(b.shortened[:0], frames[:half]...), b.intern(Frame{Function: Function{Name: LeftOut}}))
		b.shortened = append(b.shortened, frames[len(frames)-half+1:]...)
		frames = b.shortened
	}
	return b.paths.intern(frames)
}

// halveDepth shortens the stacks that are too deep for half the depth, and adds up those that become equal.
func (b *Builder) halveDepth() {
	b.depth /= 2
	if !slices.ContainsFunc(b.set.Stacks, func(s *Stack) bool { return max(len(s.Frames), len(s.Waker)) > b.depth }) {
		return
	}
	clear(b.paths.byHash)
	clear(b.stacks)
	clear(b.pathsOfLocations)
	b.paths.size = 0
	b.set.Stacks = slices.DeleteFunc(b.set.Stacks, func(stack *Stack) bool {
		key := stackKey{frames: b.pathOf(stack.Frames), tag: stack.Tag, kind: b.kindOf(stackKind{stack.held, stack.Event, stack.Labels})}
		if stack.Waker != nil {
			key.waker = b.pathOf(stack.Waker)
		}
		equal := b.stacks[key]
		if equal == nil {
			stack.setPaths(key)
			b.stacks[key] = stack
			return false
		}
		equal.Add(stack.Weight)
		equal.Lengths.Merge(&stack.Lengths)
		equal.Moments = append(equal.Moments, stack.Moments...)
		if equal.PID != stack.PID {
			equal.PID = 0
		}
		return true
	})
}

func (b *Builder) warnOfShortening() {
	if b.shortened != nil {
		b.set.warnings.addOther(otherWarning{text: fmt.Sprintf("to save memory, stacks of over %d frames have %s in place of their middle, "+
			"so the totals of functions that are only there are too low; view fewer profiles or a shorter recording", b.depth, LeftOut)})
	}
}
