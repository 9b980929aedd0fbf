package recorder

import (
	"slices"

	"github.com/kprof/kprof/internal/process"
	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/unwind"
)

// userWalk finishes a sample's user stack, in whichever form the kernel sent it.
type userWalk struct {
	walker  unwind.Walker
	user    *userSites
	process *process.Process

	// The result, leaf first, valid until the next run.
	frames []unwind.Frame
	sites  []*site
}

// run takes the first `trusted` of the frames that the kernel unwound.
func (w *userWalk) run(process *process.Process, sample *event.Sample, trusted int) unwind.Outcome {
	w.process, w.frames, w.sites = process, w.frames[:0], w.sites[:0]
	w.user.forget()
	if sample.UserStack == event.FramePointers {
		return w.keep(0)(w.walker.Vet(sample.User, false, w.visit))
	}

	for i, address := range sample.User[:trusted] {
		frame := unwind.Frame{Address: address, IsReturn: i > 0}
		if site, ok := w.visit(frame); !ok || site.IsJunk(frame) {
			return w.blameCallee(w.keep(0)(i, unwind.NotMapped))
		}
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

	outcome := w.keep(trusted)(w.walker.Walk(sample.Registers, sample.Stack, w.visit, unwind.MaxFrames-trusted))
	if outcome = w.blameCallee(outcome); outcome == unwind.PastCopy || outcome == unwind.NoTable {
		outcome = w.joinChain(sample.Chain, outcome)
	}
	switch {
	case outcome != unwind.Complete && sample.UserStack == event.ShortCopy:
		return unwind.NoRoom
	case outcome != unwind.Complete && sample.UserStack == event.NotRunning && len(sample.Stack.Bytes) == 0:
		return unwind.NoMemory
	}
	return outcome
}

// blameCallee explains a caller that the kernel found and that lies in no code: the last step went wrong.
func (w *userWalk) blameCallee(outcome unwind.Outcome) unwind.Outcome {
	if outcome != unwind.NotMapped || len(w.sites) == 0 {
		return outcome
	}
	if rule := w.sites[len(w.sites)-1].unwind.Rule; rule != nil && rule.Kind == unwind.FrameRecord {
		return unwind.NoTable
	}
	return unwind.BadRule
}

// visit is an unwind.Code that notes each frame.
func (w *userWalk) visit(frame unwind.Frame) (unwind.Site, bool) {
	s := w.user.site(w.process, frame)
	if s == nil {
		return unwind.Site{}, false
	}
	w.frames, w.sites = append(w.frames, frame), append(w.sites, s)
	return s.unwind, true
}

// keep drops the frames that a walk looked at and then found to be junk.
func (w *userWalk) keep(before int) func(int, unwind.Outcome) unwind.Outcome {
	return func(count int, outcome unwind.Outcome) unwind.Outcome {
		w.frames, w.sites = w.frames[:before+count], w.sites[:before+count]
		return outcome
	}
}

// joinChain goes on along the kernel's chain of frame pointers, from the last frame that was found.
func (w *userWalk) joinChain(chain []uint64, outcome unwind.Outcome) unwind.Outcome {
	last := len(w.frames) - 1
	if last < 0 {
		return outcome
	}
	// In a recursion the address repeats, and the chain must have it as often as the walk did.
	address, at := w.frames[last].Address, -1
	for _, frame := range w.frames {
		if frame.Address == address {
			next := slices.Index(chain[at+1:], address)
			if next < 0 {
				return outcome
			}
			at += 1 + next
		}
	}
	isReturn := w.frames[last].IsReturn
	w.keep(last)(0, outcome)
	if w.keep(last)(w.walker.Vet(chain[at:], isReturn, w.visit)) == unwind.Complete {
		return unwind.Complete
	}
	return outcome
}
