package schema

import "strings"

// Values of LabelCause: how the work of a sample was handed to the thread that did it.
const (
	CauseWorkqueue = "workqueue"
	CauseWriteback = "writeback"
	CauseIOUring   = "io_uring"
)

// Marker frames join two stacks. They have no mapping. Each side of one reads from its root to its leaf.
const (
	// Writeback and IOUring, like WorkqueueMarker, have the cause's stack on their root side. A stack may have several.
	Writeback = "[writeback]"
	IOUring   = "[io_uring]"
	// WokenBy has the waker's stack on its leaf side. Those frames are never the waiter's, in any total.
	WokenBy = "[woken by]"
	// HeldBy likewise has the stack of a lock's holder on its leaf side.
	HeldBy = "[held by]"
)

// WakerInterrupt is the value of LabelWaker for a wake-up from an interrupt, whose stack then ends at the interrupt's entry.
const WakerInterrupt = "[interrupt]"

const workqueuePrefix = "[workqueue "

// WorkqueueMarker names the marker frame of work that went through a queue.
func WorkqueueMarker(queue string) string { return workqueuePrefix + queue + "]" }

// IsHandOver reports whether a frame with no mapping is a marker with a cause on its root side.
func IsHandOver(name string) bool {
	return name == Writeback || name == IOUring || strings.HasPrefix(name, workqueuePrefix) && strings.HasSuffix(name, "]")
}
