package recorder

import (
	"github.com/kprof/kprof/internal/resolve"
	"github.com/kprof/kprof/internal/sampler/event"
)

// A submitter is kept until between one and two times this many others have been sent or used.
const causesPerGeneration = 128 << 10

// handOver says how a task came by its work, and from whom. The zero value is a task's own work.
type handOver struct {
	kind string
	from *submitter
}

// submitter is a task as it handed work over, and how it had come by that work itself. Equal ones are usually the same pointer.
type submitter struct {
	trace *trace
	cause handOver
}

// causeTable keeps submitters by ID for as long as they may be referred to, as a cache of two generations. The zero value is empty.
type causeTable struct {
	young, old map[uint64]*future[*submitter]
	interned   map[submitter]*submitter
}

func (t *causeTable) put(id uint64, s *future[*submitter]) {
	if t.young == nil || len(t.young) >= causesPerGeneration {
		t.young, t.old = map[uint64]*future[*submitter]{}, t.young
	}
	t.young[id] = s
}

func (t *causeTable) get(id uint64) *future[*submitter] {
	s := t.young[id]
	if s == nil && t.old[id] != nil {
		s = t.old[id]
		t.put(id, s)
	}
	return s
}

func (t *causeTable) intern(s submitter) *submitter {
	if t.interned[s] == nil {
		if t.interned == nil || len(t.interned) >= causesPerGeneration {
			t.interned = map[submitter]*submitter{}
		}
		t.interned[s] = &s
	}
	return t.interned[s]
}

// causeOf returns the submitter of a sample's work, or nil. Work that an interrupt does on top of a worker is nobody's.
func (c *collector) causeOf(sample *event.Sample) *future[*submitter] {
	if sample.Cause.ID == 0 || c.resolver.Interruption(sample).Frames > 0 {
		return nil
	}
	found := c.causes.get(sample.Cause.ID)
	for _, w := range c.windows {
		if found == nil && w.holds(sample.Time) {
			w.stats.Lost.EvictedCauses++
		}
	}
	return found
}

// addSubmitter resolves the sample of a task that hands work over. One that was only interrupted becomes nil.
func (c *collector) addSubmitter(sample *event.Sample) {
	added, kind, cause := new(future[*submitter]), sample.Cause.Kind, c.causeOf(sample)
	c.causes.put(sample.ID, added)
	if !c.targets.wants(sample) || c.resolver.Interruption(sample).Context != "" {
		added.set(nil)
		return
	}
	// A worker is the cause of nothing by itself, so if its own cause is unknown, so is this work's.
	isWorker := sample.Cause.ID != 0
	c.resolver.Resolve(sample, func(sample *event.Sample, stack *resolve.Stack) {
		trace := c.traceOf(sample, stack)
		cause.then(func(from *submitter) {
			if isWorker && from == nil {
				added.set(nil)
			} else {
				added.set(c.causes.intern(submitter{trace, handOver{kind, from}}))
			}
		})
	})
}

// resolveRow calls count with the key of a sample's row, once the sample and its cause have been resolved.
// The key has no trace if the sample was wanted only for a cause that turns out to be unknown.
func (c *collector) resolveRow(sample *event.Sample, cause *future[*submitter], count func(rowKey)) {
	c.resolver.Resolve(sample, func(sample *event.Sample, stack *resolve.Stack) {
		key, kind, onlyForCause := c.keyOf(sample, stack), sample.Cause.Kind, sample.ForItsCause
		cause.then(func(from *submitter) {
			if from != nil {
				key.cause = handOver{kind, from}
			} else if onlyForCause {
				key.trace = nil
			}
			count(key)
		})
	})
}
