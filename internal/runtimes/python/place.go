package python

import (
	"slices"

	"github.com/kprof/kprof/internal/sampler/event"
)

// Native is the native frames of a thread, leaf first.
type Native struct {
	// StackPointers has the low half of each frame's stack pointer, or zero where that is unknown.
	StackPointers []uint32
	Complete      bool
	// Evaluates reports whether a frame is known to be one of the interpreter's evaluator.
	Evaluates func(frame int) bool
}

// A Run is the Python frames that one native frame, its Host, is running: PythonStack.Frames[From:To].
type Run struct{ From, To, Host int }

// No native frame is this large, so stack pointers that are further apart are on different stacks.
const maxFrameSize = 1 << 20

// Place appends the runs of a stack, leaf first, for as long as their hosts can be found, and returns how many of its frames that covers.
// If the stack is not complete, the last run is the one that it ends in, and may be empty.
//
// From 3.11 each run ends in an entry, whose address lies in its host's part of the C stack. That needs no symbol, so it holds
// however the evaluator was compiled. Before that each frame has a host of its own, and they are counted off.
func Place(runs []Run, minor uint16, stack *event.PythonStack, native *Native) (_ []Run, placed int) {
	if minor <= 10 {
		return countOff(runs, stack, native)
	}
	next := 0 // the innermost native frame that may yet be a host
	for placed < len(stack.Frames) || !stack.Complete {
		length := slices.IndexFunc(stack.Frames[placed:], func(f event.PythonFrame) bool { return f.Code == 0 })
		if length < 0 {
			if host := native.nextEvaluator(next); host >= 0 && !stack.Complete {
				return append(runs, Run{placed, len(stack.Frames), host}), len(stack.Frames)
			}
			break
		}
		// An entry may have no frames: for an instant as it begins or ends, and from 3.15 at the root.
		switch host := native.holder(next, stack.Frames[placed+length].Position); {
		case host >= 0:
			runs, next = append(runs, Run{placed, placed + length, host}), host+1
		case length > 0:
			return runs, placed
		}
		placed += length + 1
	}
	return runs, placed
}

// holder returns the first frame from some index on whose part of the stack holds an address, or -1.
func (n *Native) holder(from int, address uint32) int {
	for i, sp := from, n.StackPointers; i < len(sp); i++ {
		if i+1 == len(sp) || sp[i] == 0 || sp[i+1] == 0 || sp[i+1]-sp[i] > maxFrameSize {
			if n.Evaluates(i) {
				return i
			}
		} else if address-sp[i] < sp[i+1]-sp[i] {
			return i
		}
	}
	return -1
}

func (n *Native) nextEvaluator(from int) int {
	for i := from; i < len(n.StackPointers); i++ {
		if n.Evaluates(i) {
			return i
		}
	}
	return -1
}

// countOff pairs frames and evaluators from the root where it can, since near the leaf they may differ:
// an evaluator has no frame as it begins and ends, and a generator that is thrown into has no evaluator.
func countOff(runs []Run, stack *event.PythonStack, native *Native) (_ []Run, placed int) {
	spareFrames := 0
	if stack.Complete && native.Complete {
		spareFrames = len(stack.Frames)
		for host := native.nextEvaluator(0); host >= 0; host = native.nextEvaluator(host + 1) {
			spareFrames--
		}
	}
	for host := native.nextEvaluator(0); host >= 0; host = native.nextEvaluator(host + 1) {
		if spareFrames < 0 {
			spareFrames++
			continue
		}
		to := min(placed+1+spareFrames, len(stack.Frames))
		runs, spareFrames = append(runs, Run{placed, to, host}), 0
		if to == placed {
			break
		}
		placed = to
	}
	return runs, placed
}
