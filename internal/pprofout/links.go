package pprofout

import (
	"slices"
	"strings"

	"github.com/kprof/kprof/internal/schema"
)

// stack joins a row's own frames with its waker's on the leaf side and its causes' on the root side.
// It also returns the task that is charged: the row's own thread, in the process of the first cause.
func (b *builder) stack(row *Row) ([]*Frame, Task) {
	task := row.Task
	if row.Waker == nil && row.Cause == nil {
		return row.Frames, task
	}
	frames := b.frames[:0]
	if row.Waker != nil {
		marker := schema.WokenBy
		if row.Waker.IsHolder {
			marker = schema.HeldBy
		}
		frames = append(append(frames, Unfold(nil, row.Waker.Frames, row.Waker.Path)...), b.marker(marker))
	}
	own, worker := row.Frames, row.Trace
	for cause := row.Cause; cause != nil; cause = cause.Cause {
		frames = append(append(frames, withoutWorkerLoop(own)...), b.marker(markerOf(cause.Kind, worker)))
		own, worker = withoutQueueing(Unfold(nil, cause.Frames, cause.Path)), cause.Trace
		task.PID, task.Comm, task.Cgroup = cause.PID, cause.Comm, cause.Cgroup
	}
	b.frames = append(frames, own...)
	return b.frames, task
}

func markerOf(kind string, worker *Trace) string {
	switch {
	case kind == schema.CauseWriteback:
		return schema.Writeback
	case kind == schema.CauseIOUring:
		return schema.IOUring
	case worker.Context == nil || worker.Context.Workqueue == "":
		return schema.WorkqueueMarker("?")
	}
	return schema.WorkqueueMarker(worker.Context.Workqueue)
}

func (b *builder) marker(name string) *Frame {
	if b.markers[name] == nil {
		b.markers[name] = &Frame{Lines: []Line{{Name: name, SystemName: name}}}
	}
	return b.markers[name]
}

// withoutWorkerLoop drops the root of a worker's stack, which is the same for all work and for which the marker stands.
func withoutWorkerLoop(frames []*Frame) []*Frame {
	loop := slices.IndexFunc(frames, func(f *Frame) bool {
		name := f.Code().Function
		return name == "worker_thread" || name == "rescuer_thread" || name == "io_wq_worker" || name == "io_wqe_worker"
	})
	if loop <= 0 {
		return frames
	}
	return frames[:loop]
}

// withoutQueueing ends a submitter's stack at the outermost of the functions that queue work, and drops their insides.
func withoutQueueing(frames []*Frame) []*Frame {
	const deepest = 8
	for i := min(deepest, len(frames)-1); i > 0; i-- {
		code := frames[i].Code()
		if code.Module != schema.ModuleUser && (strings.Contains(code.Function, "queue_work") || strings.Contains(code.Function, "_delayed_work")) {
			return frames[i:]
		}
	}
	return frames
}
