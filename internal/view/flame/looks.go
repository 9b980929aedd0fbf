package flame

import (
	"cmp"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks"
)

// look sets apart the boxes that join two stacks, and those of a waker or a holder. page/looks.js knows the same names.
// A box has its look from its place in a stack, so no process or function gets one by its name.
type look string

const (
	ownLook      look = ""
	handOverLook look = "handOver"
	wokenByLook  look = "wokenBy"
	wakerLook    look = "waker"
	heldByLook   look = "heldBy"
	holderLook   look = "holder"
)

// Markers are the only boxes that stand out from the page with the page's own colour for their text.
var (
	handOverColour = colour{"#1f2a44", "#e4e9f5"}
	linkColour     = colour{"#6d28d9", "#c9b0ff"}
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

// stepAbove returns what is drawn so many rows above a stack's leaf: its top name, and then, if it has a waker or a
// holder, the marker, that thread's name and its frames from the root.
func stepAbove(stack *stacks.Stack, rows int) (step, bool) {
	const firstFrame = 3
	top := topName(stack)
	switch {
	case rows == 0 && top != "":
		return namedStep(top, ownLook), true
	case top == "" || stack.Waker == nil || rows >= firstFrame+len(stack.Waker):
		return step{}, false
	}
	marker, thread := stack.Link()
	markerLook, threadLook := wokenByLook, wakerLook
	if marker == schema.HeldBy {
		markerLook, threadLook = heldByLook, holderLook
	}
	switch rows {
	case 1:
		return namedStep(marker, markerLook), true
	case 2:
		return namedStep(thread, threadLook), true
	}
	return step{stack.Waker[len(stack.Waker)-1-(rows-firstFrame)], threadLook}, true
}

// topName names the frame that is drawn on top of a stack's leaf: a wait's state, a lock or a slab cache. It is "" for any other stack.
func topName(stack *stacks.Stack) string {
	name := stack.State
	switch stack.Event {
	case stacks.Locks:
		name = cmp.Or(stack.Label(schema.LabelLock), stack.Label(schema.LabelLockKind), "lock")
	case stacks.Allocs:
		name = stack.Label(schema.LabelSlab)
	}
	if name == "" {
		return ""
	}
	return "[" + name + "]"
}

// isHollow reports whether the look is that of a waker's or a holder's frames.
func (l look) isHollow() bool { return l == wakerLook || l == holderLook }
