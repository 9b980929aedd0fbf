package recorder

import (
	"slices"

	"github.com/kprof/kprof/internal/process/cgroup"
	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/schema"
)

// Limits on a window. Past them a new stack keeps only its kernel frames, or else its leaf, and loses
// its process, so time is still charged to the right module and function.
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
	key, found := t.find(labels, sites)
	if found == nil && (len(t.all) >= MaxRows || t.frames >= MaxFrames) {
		t.full = true
		kept := slices.IndexFunc(sites, func(s *site) bool { return s.frame.Address < schema.KernelSpace })
		if kept >= 0 {
			sites = append(slices.Clone(sites[:max(kept, 1)]), truncatedSite)
		}
		key, found = t.find(task{state: labels.state}, sites)
	}
	if found != nil {
		return found
	}
	if t.byKey == nil {
		t.byKey = map[rowKey]*row{}
	}
	added := &row{task: key.task, sites: slices.Clone(sites)}
	t.byKey[key], t.all, t.frames = added, append(t.all, added), t.frames+len(sites)
	return added
}

// find returns the row, or else nil and the key that it would have.
func (t *rowTable) find(labels task, sites []*site) (rowKey, *row) {
	key := rowKey{task: labels}
	for _, s := range sites {
		key.stackHash = (key.stackHash<<23 ^ key.stackHash>>41 ^ s.id) * 0x9e3779b97f4a7c15
	}
	for ; ; key.stackHash++ {
		if found := t.byKey[key]; found == nil || slices.Equal(found.sites, sites) {
			return key, found
		}
	}
}
