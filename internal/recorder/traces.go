package recorder

import (
	"math"
	"slices"

	"github.com/kprof/kprof/internal/pprofout"
	"github.com/kprof/kprof/internal/process/cgroup"
	"github.com/kprof/kprof/internal/resolve"
	"github.com/kprof/kprof/internal/schema"
)

// task is a thread and what it was doing, in the form that is cheapest to compare.
type task struct {
	pid, tid uint32
	thread   [16]byte
	comm     string
	cgroup   *cgroup.Info
	context  *schema.Context
}

// trace is a task and its stack, which never change.
type trace struct {
	task
	// locations is the stack, leaf first, unless there is a path. It then has each of the stack's locations once.
	locations []*resolve.Location
	// path has an index of locations for each frame. A deep recursion takes an eighth of the memory in this form.
	path []uint8
	// lastRow is the index of the row that last counted it, in whichever window. It saves most samples a look-up.
	lastRow int32
}

// A trace of up to this many frames keeps them as a plain list. A deeper one is stored more compactly.
const shallow = 128

func newTrace(of task, stack []*resolve.Location) *trace {
	if len(stack) <= shallow {
		return &trace{task: of, locations: slices.Clone(stack)}
	}
	t := &trace{task: of, path: make([]uint8, len(stack))}
	for i, location := range stack {
		index := slices.Index(t.locations, location)
		if index < 0 {
			index, t.locations = len(t.locations), append(t.locations, location)
		}
		if index > math.MaxUint8 {
			return &trace{task: of, locations: slices.Clone(stack)}
		}
		t.path[i] = uint8(index)
	}
	return t
}

func (t *trace) depth() int { return max(len(t.locations), len(t.path)) }

func (t *trace) hasStack(stack []*resolve.Location) bool {
	if t.path == nil {
		return slices.Equal(t.locations, stack)
	}
	return slices.EqualFunc(t.path, stack, func(index uint8, l *resolve.Location) bool { return t.locations[index] == l })
}

// traceTable interns traces, so that equal ones are the same pointer. The zero value is empty.
type traceTable struct {
	byKey  map[traceKey]*trace
	frames int
}

type traceKey struct {
	task
	stackHash uint64
}

func (t *traceTable) intern(of task, locations []*resolve.Location) *trace {
	key := traceKey{task: of}
	for _, l := range locations {
		key.stackHash = (key.stackHash<<23 ^ key.stackHash>>41 ^ l.ID) * 0x9e3779b97f4a7c15
	}
	// Stacks of equal hashes take the next free hash, as in linear probing.
	for ; t.byKey[key] != nil; key.stackHash++ {
		if found := t.byKey[key]; found.hasStack(locations) {
			return found
		}
	}
	// Windows that are full refer to no new trace, so past their limits there is no use in keeping more.
	if t.byKey == nil || len(t.byKey) >= 2*MaxRows || t.frames >= 2*MaxFrames {
		*t = traceTable{byKey: map[traceKey]*trace{}}
	}
	added := newTrace(of, locations)
	t.byKey[key] = added
	t.frames += len(locations)
	return added
}

// shorten returns a trace of no task that has only the kernel frames of another, or else its leaf.
func (t *traceTable) shorten(long *trace, truncated *resolve.Location) *trace {
	locations := pprofout.Unfold(nil, long.locations, long.path)
	if kept := slices.IndexFunc(locations, func(l *resolve.Location) bool { return l.Kind != resolve.Kernel }); kept >= 0 {
		locations = append(slices.Clone(locations[:max(kept, 1)]), truncated)
	}
	return t.intern(task{context: long.context}, locations)
}
