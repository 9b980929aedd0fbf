package recorder

import (
	"slices"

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
	locations []*resolve.Location
	// lastRow is the index of the row that last counted it, in whichever window. It saves most samples a look-up.
	lastRow int32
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
		if found := t.byKey[key]; slices.Equal(found.locations, locations) {
			return found
		}
	}
	// Windows that are full refer to no new trace, so past their limits there is no use in keeping more.
	if t.byKey == nil || len(t.byKey) >= 2*MaxRows || t.frames >= 2*MaxFrames {
		*t = traceTable{byKey: map[traceKey]*trace{}}
	}
	added := &trace{task: of, locations: slices.Clone(locations)}
	t.byKey[key] = added
	t.frames += len(locations)
	return added
}

// shorten returns a trace of no task that has only the kernel frames of another, or else its leaf.
func (t *traceTable) shorten(long *trace, truncated *resolve.Location) *trace {
	locations := long.locations
	if kept := slices.IndexFunc(locations, func(l *resolve.Location) bool { return l.Kind != resolve.Kernel }); kept >= 0 {
		locations = append(slices.Clone(locations[:max(kept, 1)]), truncated)
	}
	return t.intern(task{context: long.context}, locations)
}
