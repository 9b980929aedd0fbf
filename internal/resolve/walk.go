package resolve

import (
	"slices"

	"github.com/kprof/kprof/internal/base/workers"
	"github.com/kprof/kprof/internal/process"
	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/unwind"
)

// userWalk finishes a sample's user stack, in whichever form the kernel sent it.
type userWalk struct {
	walker unwind.Walker
	user   *userCode

	process *processState
	view    *process.View
	time    uint64
	// Most frames lie in the same mapping as the one before.
	mapping  *process.Mapping
	contents contents
	java     javaWalk

	// The result is valid until the next run, and leaf first. It means nothing if waitFor is set.
	addresses []unwind.Frame
	frames    []userFrame
	waitFor   *workers.Job
	// stackPointers has the low half of the stack pointer of each frame that the walker found, and zero for the others.
	stackPointers []uint32
	stackPointer  uint64
}

// run takes the first `trusted` of the frames that the kernel unwound, and goes on from there.
func (w *userWalk) run(p *processState, view *process.View, sample *event.Sample, trusted int) unwind.Outcome {
	w.process, w.view, w.mapping, w.waitFor = p, view, nil, nil
	w.time = sample.Time
	w.truncate(0)
	switch sample.UserStack {
	case event.FramePointers:
		count, outcome := w.walker.Vet(sample.User, false, w.visit)
		w.truncate(count)
		return outcome
	case event.SavedChain:
		return w.followSavedChain(sample)
	case event.SavedCalls, event.OnlyLeaf:
		return w.followSavedCalls(sample.User)
	}

	isReturn := false
	for i, address := range sample.User[:trusted] {
		frame := unwind.Frame{Address: address, IsReturn: isReturn}
		site, ok := w.visit(frame)
		if !ok || site.IsJunk(frame) {
			w.truncate(i)
			return w.blameCallee(unwind.NotMapped)
		}
		isReturn = site.Rule == nil || !site.Rule.Signal
	}
	switch {
	case trusted < len(sample.User):
		return unwind.CodeReplaced
	case sample.UserStack == event.Unwound:
		return unwind.Complete
	case sample.UserStack == event.TooDeep:
		return unwind.TooDeep
	case sample.UserStack == event.Only32BitLeaf:
		return unwind.Not64Bit
	}

	sample.Registers.PCIsReturn = sample.Registers.PCIsReturn && isReturn
	outcome := w.blameCallee(w.walkCopy(sample))
	if (outcome == unwind.PastCopy || outcome == unwind.NoTable) && w.waitFor == nil && !w.java.met && w.joinChain(sample.Chain) {
		outcome = unwind.Complete
	}
	switch {
	case outcome != unwind.Complete && sample.UserStack == event.ShortCopy:
		return unwind.NoRoom
	case outcome != unwind.Complete && sample.UserStack == event.NotRunning && len(sample.Stack.Bytes) == 0:
		return unwind.NoMemory
	}
	return outcome
}

// blameCallee explains a caller that lies in no code: the step that led to it went wrong.
func (w *userWalk) blameCallee(outcome unwind.Outcome) unwind.Outcome {
	if outcome != unwind.NotMapped || len(w.frames) == 0 {
		return outcome
	}
	if rule := w.frames[len(w.frames)-1].site.Rule; rule != nil && rule.Kind == unwind.FrameRecord {
		return unwind.NoTable
	}
	return unwind.BadRule
}

// visit is an unwind.Code that notes each frame.
func (w *userWalk) visit(at unwind.Frame) (unwind.Site, bool) {
	frame, ok := w.lookUp(at)
	if ok {
		w.stackPointers = append(slices.Grow(w.stackPointers[:0], len(w.frames)+1)[:len(w.frames)], uint32(w.stackPointer))
		w.addresses, w.frames = append(w.addresses, at), append(w.frames, frame)
	}
	w.stackPointer = 0
	return frame.site, ok
}

// lookUp returns false if no code is mapped at a frame, or if that is not known until waitFor has settled.
func (w *userWalk) lookUp(at unwind.Frame) (frame userFrame, ok bool) {
	if w.mapping == nil || at.Instruction()-w.mapping.Start >= w.mapping.End-w.mapping.Start {
		w.mapping, w.waitFor = w.user.tracker.Find(w.view, at.Instruction())
		if w.mapping != nil {
			w.contents, w.waitFor = w.user.contentsOf(w.process.Process, w.mapping)
		}
		if w.mapping == nil || w.waitFor != nil {
			return frame, false
		}
		w.process.noteRuntime(w.contents.binary)
	}
	atOffset := unwind.Frame{Address: at.Address - w.mapping.Start + w.mapping.Offset, IsReturn: at.IsReturn}
	switch {
	case w.contents.binary != nil:
		return w.contents.binary.frame(w.user.locations, atOffset)
	case w.contents.err != nil:
		return w.user.unreadFrame(w.mapping.Path, w.contents.err, atOffset), true
	}
	if frame, ok = w.javaFrame(at); ok || w.waitFor != nil {
		return frame, ok
	}
	frame, w.waitFor = w.generatedFrame(at)
	frame.site.Rule = w.process.checkedRule(frame.site.Rule)
	return frame, w.waitFor == nil
}

// truncate drops the frames that a walk looked at and then found to be junk.
func (w *userWalk) truncate(count int) { w.addresses, w.frames = w.addresses[:count], w.frames[:count] }

// joinChain goes on along the kernel's chain of frame pointers from the last frame that was found,
// and reports whether that reaches the thread's start.
func (w *userWalk) joinChain(chain []uint64) bool {
	last := len(w.addresses) - 1
	if last < 0 {
		return false
	}
	// In a recursion the address repeats, and the chain must have it as often as the walk did.
	join, at := w.addresses[last], -1
	for _, frame := range w.addresses {
		if frame.Address == join.Address {
			next := slices.Index(chain[at+1:], join.Address)
			if next < 0 {
				return false
			}
			at += 1 + next
		}
	}
	w.truncate(last)
	count, outcome := w.walker.Vet(chain[at:], join.IsReturn, w.visit)
	w.truncate(last + count)
	return outcome == unwind.Complete
}
