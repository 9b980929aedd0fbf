package flame

import (
	"cmp"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks"
)

// look sets apart the boxes that join two stacks, and those of a waker. page/looks.js knows the same names.
// A box has its look from its place in a stack, so no process or function gets one by its name.
type look string

const (
	ownLook      look = ""
	handOverLook look = "handOver"
	wokenByLook  look = "wokenBy"
	wakerLook    look = "waker"
)

// Markers are the only boxes that stand out from the page with the page's own colour for their text.
var (
	handOverColour = colour{"#1f2a44", "#e4e9f5"}
	wokenByColour  = colour{"#6d28d9", "#c9b0ff"}
)

// lookOf returns the look of one of a stack's own frames.
func lookOf(frame *stacks.Frame) look {
	if frame.IsHandOver() {
		return handOverLook
	}
	return ownLook
}

// appearance is what the frames that are drawn as one box have in common.
type appearance struct {
	stacks.Function
	look look
}

// step is a frame as it is drawn.
type step struct {
	*stacks.Frame
	look look
}

func (s step) appearance() appearance { return appearance{s.Function, s.look} }

func namedStep(name string, look look) step {
	return step{&stacks.Frame{Function: stacks.Function{Name: name}}, look}
}

// stepAbove returns what is drawn so many rows above a stack's leaf: the state of a wait, and then, if it has a waker,
// the marker, the waker's name and its frames from the root.
func stepAbove(stack *stacks.Stack, rows int) (step, bool) {
	const firstFrame = 3
	switch {
	case rows == 0 && stack.State != "":
		return namedStep(stateName(stack), ownLook), true
	case stack.State == "" || stack.Waker == nil || rows >= firstFrame+len(stack.Waker):
		return step{}, false
	case rows == 1:
		return namedStep(schema.WokenBy, wokenByLook), true
	case rows == 2:
		return namedStep(cmp.Or(stack.Label(schema.LabelWaker), stacks.Unknown), wakerLook), true
	}
	return step{stack.Waker[len(stack.Waker)-1-(rows-firstFrame)], wakerLook}, true
}

// stateName names the frame that is drawn on top of a wait.
func stateName(stack *stacks.Stack) string { return "[" + stack.State + "]" }
