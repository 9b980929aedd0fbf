package sampler

import (
	"cmp"
	"slices"
	"time"

	"github.com/kprof/kprof/internal/sampler/event"
)

// Lag is how long an event is held back, in case an earlier one is still being written on another CPU.
const Lag = time.Millisecond

// queue puts the records of all buffers in time order.
type queue struct {
	records []timedRecord
	changes []event.Change
	// arrived is changes that are not sorted in yet.
	arrived []event.Change
	sample  event.Sample
}

type timedRecord struct {
	time uint64
	data []byte
}

func (q *queue) addRecord(data []byte) {
	q.records = append(q.records, timedRecord{recordTime(data), data})
}

// Drain hands over everything that happened more than Lag ago.
func (s *Sampler) Drain(handler event.Handler) {
	now := event.Now()
	s.followHotplug(now)
	if s.cgroup != nil {
		s.cgroup.report(s.config.Warn)
	}
	// Reading changes last ensures that a sample's changes are at hand.
	for _, ring := range s.rings {
		ring.read(s.queue.addRecord)
	}
	s.readChanges()
	s.queue.dispatch(now-uint64(Lag), s, handler)
	for _, ring := range s.rings {
		ring.release()
	}
}

func (s *Sampler) readChanges() {
	for _, cpu := range s.cpus {
		s.queue.arrived = cpu.readChanges(s.queue.arrived)
	}
}

// Upcoming returns the changes that have happened to a process but are not handed over yet, in no order.
// What a handler reads from /proc already shows them.
func (s *Sampler) Upcoming(pid uint32) (upcoming []event.Change) {
	s.readChanges()
	for _, changes := range [][]event.Change{s.queue.changes, s.queue.arrived} {
		for i := range changes {
			if changes[i].PID == pid {
				upcoming = append(upcoming, changes[i])
			}
		}
	}
	return upcoming
}

// waitReader fills in the user stack of a thread that is not running.
type waitReader interface{ readWaitingStack(*event.Sample) }

func (q *queue) dispatch(until uint64, waiting waitReader, handler event.Handler) {
	q.changes, q.arrived = append(q.changes, q.arrived...), q.arrived[:0]
	slices.SortStableFunc(q.changes, func(a, b event.Change) int { return cmp.Compare(a.Time, b.Time) })
	slices.SortStableFunc(q.records, func(a, b timedRecord) int { return cmp.Compare(a.time, b.time) })
	allChanges := q.changes
	applyChanges := func(until uint64) {
		for len(q.changes) > 0 && q.changes[0].Time <= until {
			change := &q.changes[0]
			q.changes = q.changes[1:]
			handler.Change(change)
		}
	}

	held := q.records[:0]
	for _, record := range q.records {
		if record.time > until {
			held = append(held, timedRecord{record.time, slices.Clone(record.data)})
			continue
		}
		applyChanges(record.time)
		switch recordKind(record.data) {
		case bpfRecordKindRECORD_SAMPLE, bpfRecordKindRECORD_WAIT_STACK:
			if decodeSample(record.data, &q.sample); q.sample.UserStack == event.NotRunning {
				waiting.readWaitingStack(&q.sample)
			}
			handler.Sample(&q.sample)
		case bpfRecordKindRECORD_WAIT_TIME:
			handler.WaitTime(decodeWaitTime(record.data))
		default:
			handler.Change(decodeModuleChange(record.data))
		}
	}
	applyChanges(until)
	clear(q.records[len(held):])
	q.records, q.changes = held, append(allChanges[:0], q.changes...)
}
