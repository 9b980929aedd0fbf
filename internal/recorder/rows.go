package recorder

import (
	"slices"

	"github.com/kprof/kprof/internal/cgroup"
	"github.com/kprof/kprof/internal/event"
)

// Limits on a window. Past them a new stack keeps only its leaf, so time is still charged to the right function.
const (
	MaxRows   = 1 << 20
	MaxFrames = 32 << 20
)

// task is the labels of a sample, in the form that is cheapest to compare.
type task struct {
	pid, tid uint32
	thread   [16]byte
	comm     string
	cgroup   *cgroup.Info
	state    event.State
}

type row struct {
	task
	sites                []*site
	count, value, offCPU int64
}

type rowKey struct {
	task
	stackHash uint64
}

// rowTable counts equal stacks. The zero value is empty.
type rowTable struct {
	byKey  map[rowKey]*row
	all    []*row
	frames int
	full   bool
}

func (t *rowTable) row(labels task, sites []*site) *row {
	key := rowKey{task: labels}
	for _, s := range sites {
		key.stackHash = (key.stackHash<<23 ^ key.stackHash>>41 ^ s.id) * 0x9e3779b97f4a7c15
	}
	for ; t.byKey[key] != nil; key.stackHash++ {
		if found := t.byKey[key]; slices.Equal(found.sites, sites) {
			return found
		}
	}

	if len(t.all) >= MaxRows || t.frames >= MaxFrames {
		t.full = true
		if labels.pid != 0 || labels.tid != 0 || len(sites) > 2 {
			labels.pid, labels.tid, labels.thread = 0, 0, [16]byte{}
			return t.row(labels, []*site{sites[0], truncatedSite})
		}
	}
	if t.byKey == nil {
		t.byKey = map[rowKey]*row{}
	}
	added := &row{task: labels, sites: slices.Clone(sites)}
	t.byKey[key], t.all, t.frames = added, append(t.all, added), t.frames+len(sites)
	return added
}
