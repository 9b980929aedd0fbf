package flame

import (
	"io"
	"slices"
	"time"

	"github.com/kprof/kprof/internal/formats/folded"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks"
)

// WriteFolded writes a line for each stack: its process and frames from the root, then its count.
// The count is of samples for CPU time or a perf event in its place whose period the kernel sets, of microseconds for any other time,
// and otherwise the value itself, such as bytes or calls.
func (g *Graph) WriteFolded(w io.Writer) error {
	var lines folded.Stacks
	var path []folded.Name
	names := map[*stacks.Frame]folded.Name{}
	extend := func(frames []*stacks.Frame) {
		for _, frame := range slices.Backward(frames) {
			if names[frame] == "" {
				names[frame] = folded.Function(frame.Name, frame.Module)
			}
			path = append(path, names[frame])
		}
	}
	for _, stack := range g.set.Stacks {
		count := g.value.Of(stack.Weight)
		if g.value == stacks.CPU && g.set.HasSamples && !schema.IsPacedCounter(g.set.Event.Name) {
			count = stack.Samples
		}
		if count == 0 {
			continue
		}
		path = append(path[:0], folded.Escape(stack.Process))
		extend(stack.Frames)
		if stack.Waker != nil {
			marker, _ := stack.Link()
			path = append(path, folded.Escape(marker))
			extend(stack.Waker)
		}
		// The state stays last, even after a waker, because scripts look for it there.
		if stack.State != "" {
			path = append(path, folded.Escape("["+stack.State+"]"))
		}
		lines.Add(path, count)
	}
	if g.set.Measure(g.value).Unit == schema.Thousandths {
		return lines.WriteThousandths(w)
	}
	// Another tool's main value is always stacks.CPU, even if it was read from folded waits for locks.
	if measure := g.set.Measure(g.value); g.value == stacks.CPU && measure.Name != schema.LockWait.Type || measure.Unit != stacks.Nanoseconds {
		return lines.Write(w, 1)
	}
	return lines.Write(w, int64(time.Microsecond))
}
