package stacks

import (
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

// Arrival is like Entry, but stays within one thread: the last on the way to the leaf that ran the module's code.
// It also names the hand-over that gave that thread the work, if there was one.
func (s *Stack) Arrival(module string) (entry int, handOver string) {
	entry = -1
	for i, frame := range s.Frames[:s.Running] {
		if Owns(module, frame.Module) {
			entry = i
		} else if entry >= 0 && frame.IsHandOver() {
			return entry, frame.Name
		}
	}
	return entry, ""
}

// splitAtWaker parts a sample's locations into the thread's own and its waker's. Neither has the marker.
func splitAtWaker(locations []*profile.Location) (own, waker []*profile.Location, woken bool) {
	for i, location := range slices.Backward(locations) {
		if location.Mapping == nil && len(location.Line) == 1 && location.Line[0].Function != nil && location.Line[0].Function.Name == schema.WokenBy {
			return locations[i+1:], locations[:i], true
		}
	}
	return locations, nil, false
}
