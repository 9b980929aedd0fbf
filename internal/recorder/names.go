package recorder

import (
	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/base/warning"
	"github.com/kprof/kprof/internal/pprofout"
	"github.com/kprof/kprof/internal/process/cgroup"
	"github.com/kprof/kprof/internal/resolve"
	"github.com/kprof/kprof/internal/schema"
)

// namedTraces is a window's traces with their frames.
type namedTraces map[*trace]*pprofout.Trace

// name names the traces of some rows, and returns the warnings about the code that they are in.
func (r *Recorder) name(rows []rowKey) (namedTraces, []*warning.Set) {
	named, cgroups := namedTraces{}, map[*cgroup.Info]schema.Labels{}
	var order []*pprofout.Trace
	var stacks [][]*resolve.Location
	for i := range rows {
		for t := range rows[i].traces {
			if named[t] != nil {
				continue
			}
			if _, known := cgroups[t.cgroup]; !known {
				cgroups[t.cgroup] = cgroupLabels(t.cgroup)
			}
			task := pprofout.Task{PID: t.pid, TID: t.tid, Comm: t.comm, Thread: unix.ByteSliceToString(t.thread[:]), Cgroup: cgroups[t.cgroup]}
			named[t] = &pprofout.Trace{Task: task, Context: t.context, Path: t.path}
			order, stacks = append(order, named[t]), append(stacks, t.locations)
		}
	}

	r.mutex.Lock()
	last := r.closed
	r.mutex.Unlock()
	r.naming.Lock()
	defer r.naming.Unlock()
	frames, warnings := r.namer.Name(stacks, last)
	for i, t := range order {
		t.Frames = frames[i]
	}
	return named, warnings
}

func cgroupLabels(group *cgroup.Info) (labels schema.Labels) {
	if group == nil || group.Path == "/" {
		return ""
	}
	return labels.With(schema.LabelCgroup, group.Path).With(schema.LabelSystemdUnit, group.SystemdUnit).
		With(schema.LabelContainer, group.Container).With(schema.LabelPodUID, group.PodUID)
}

func (named namedTraces) cause(h handOver) *pprofout.Cause {
	if h.from == nil {
		return nil
	}
	return &pprofout.Cause{Kind: h.kind, Trace: named[h.from.trace], Cause: named.cause(h.from.cause)}
}

func (named namedTraces) waker(w waker, isHolder bool) *pprofout.Waker {
	if w.trace == nil {
		return nil
	}
	return &pprofout.Waker{Trace: named[w.trace], IsInterrupt: w.isInterrupt, IsHolder: isHolder}
}
