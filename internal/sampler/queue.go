package sampler

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kprof/kprof/internal/sampler/event"
)

// queue puts the records of all buffers in time order.
type queue struct {
	decoders [1 << 8]decoder // by kind
	records  []timedRecord
	sideBand []event.SideBand
}

type timedRecord struct {
	time uint64
	data []byte
}

func (q *queue) addSources(sources []*source) {
	for _, source := range sources {
		for kind, decode := range source.decoders {
			q.decoders[kind] = decode
		}
	}
}

// addRecord takes a record that stays valid until the next dispatch.
func (q *queue) addRecord(data []byte) {
	q.records = append(q.records, timedRecord{recordTime(data), data})
}

// dispatch hands over the events up to a time, and keeps the later ones.
func (q *queue) dispatch(until uint64, handler event.Handler) (err error) {
	slices.SortStableFunc(q.sideBand, func(a, b event.SideBand) int { return cmp.Compare(a.Time, b.Time) })
	slices.SortStableFunc(q.records, func(a, b timedRecord) int { return cmp.Compare(a.time, b.time) })
	sideBand := q.sideBand
	catchUp := func(until uint64) {
		for len(sideBand) > 0 && sideBand[0].Time <= until {
			handler.SideBand(&sideBand[0])
			sideBand = sideBand[1:]
		}
	}

	held := q.records[:0]
	for _, record := range q.records {
		if record.time > until {
			held = append(held, timedRecord{record.time, slices.Clone(record.data)})
			continue
		}
		catchUp(record.time)
		if decode := q.decoders[recordKind(record.data)]; decode != nil {
			decode(record.data, handler)
		} else {
			err = fmt.Errorf("a BPF program sent a record of the unknown kind %d", recordKind(record.data))
		}
	}
	catchUp(until)
	clear(q.records[len(held):])
	q.records, q.sideBand = held, append(q.sideBand[:0], sideBand...)
	return err
}
