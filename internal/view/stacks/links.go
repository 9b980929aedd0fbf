package stacks

import (
	"cmp"
	"slices"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/schema"
)

// IsHandOver reports whether the frame is a marker with the stack that caused the work on its root side.
func (f *Frame) IsHandOver() bool { return f.Module == "" && schema.IsHandOver(f.Name) }

// HandOvers names the hand-overs that the work came through, from its cause to its worker.
func (s *Stack) HandOvers() []string {
	var names []string
	for _, frame := range slices.Backward(s.Frames) {
		if frame.IsHandOver() {
			names = append(names, frame.Name)
		}
	}
	return names
}

// Arrival is like Entry, but stays within one thread: the last on the way to the leaf that ran the modules' code.
// It also names the hand-over that gave that thread the work, if there was one.
func (s *Stack) Arrival(modules ...string) (entry int, handOver string) {
	entry = -1
	for i, frame := range s.Frames[:s.Running] {
		if AnyOwns(modules, frame.Module) {
			entry = i
		} else if entry >= 0 && frame.IsHandOver() {
			return entry, frame.Name
		}
	}
	return entry, ""
}

// Link says what Waker is the stack of. It returns schema.WokenBy or schema.HeldBy, and that thread's name or Unknown.
func (s *Stack) Link() (marker, thread string) {
	if s.held {
		return schema.HeldBy, cmp.Or(s.Label(schema.LabelHolder), Unknown)
	}
	return schema.WokenBy, cmp.Or(s.Label(schema.LabelWaker), Unknown)
}

// splitAtLink parts a sample's locations into the thread's own and its waker's or holder's. Neither has the marker, which is "" if there is none.
func splitAtLink(locations []*profile.Location) (own, other []*profile.Location, marker string) {
	for i, location := range slices.Backward(locations) {
		if location.Mapping != nil || len(location.Line) != 1 || location.Line[0].Function == nil {
			continue
		}
		if name := location.Line[0].Function.Name; name == schema.WokenBy || name == schema.HeldBy {
			return locations[i+1:], locations[:i], name
		}
	}
	return locations, nil, ""
}
