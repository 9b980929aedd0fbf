package perffile

import (
	"cmp"
	"iter"
	"math"
	"math/bits"
	"slices"
)

// MaxHeld bounds the records that wait to be put in order. Past it the older half is given out.
const MaxHeld = 256 << 20

// InOrder visits the kernel's records by time. Call Scan first.
//
// perf copies each CPU's buffer in turn, and then marks the end of a round. A record that comes after a round's end
// is no older than any from before the end of the round before, so those can be given out.
func (f *File) InOrder(visit func(*Record)) {
	q := queue{visit: visit}
	if len(f.parts) > 1 {
		f.merge(&q)
	} else {
		var settled uint64
		// Scan has noted any damage.
		_ = f.readPart(f.parts[0], func(r *Record) bool {
			if r.Kind == recordFinishedRound {
				q.release(settled)
				settled = q.latest
			} else {
				q.add(r)
			}
			return true
		})
	}
	q.release(math.MaxUint64)
}

// merge reads the files of a folder, each of which is one CPU's records in time order. It goes on with the one that is furthest behind.
func (f *File) merge(q *queue) {
	const recordsInTurn = 256
	type reading struct {
		next    func() (*Record, bool)
		reached uint64
	}
	var open []*reading
	for _, part := range f.parts {
		next, stop := iter.Pull(func(yield func(*Record) bool) { _ = f.readPart(part, yield) })
		defer stop()
		open = append(open, &reading{next: next})
	}
	for len(open) > 0 {
		behind := slices.MinFunc(open, func(a, b *reading) int { return cmp.Compare(a.reached, b.reached) })
		if q.held > 2*q.left {
			q.release(behind.reached)
		}
		for range recordsInTurn {
			r, ok := behind.next()
			if !ok {
				open = slices.DeleteFunc(open, func(other *reading) bool { return other == behind })
				break
			}
			if r.Kind != recordFinishedRound {
				behind.reached = max(behind.reached, r.Time)
				q.add(r)
			}
		}
	}
}

// queue holds copies of records until they are released.
type queue struct {
	visit   func(*Record)
	records []Record
	// held is their size in bytes, and left what it was after the last release.
	held, left       int
	earliest, latest uint64
	// spare has the room of released bodies, by the logarithm of its size.
	spare      [17][][]byte
	spareBytes int
}

const heldOverhead = 64

func (q *queue) add(r *Record) {
	class := bits.Len(uint(len(r.Body)))
	var room []byte
	if spare := q.spare[class]; len(spare) > 0 {
		room, q.spare[class] = spare[len(spare)-1], spare[:len(spare)-1]
		q.spareBytes -= cap(room)
	}
	if cap(room) < len(r.Body) {
		room = nil
	}
	if len(q.records) == 0 || r.Time < q.earliest {
		q.earliest = r.Time
	}
	held := *r
	held.Body = append(room[:0], r.Body...)
	q.records, q.held, q.latest = append(q.records, held), q.held+heldOverhead+cap(held.Body), max(q.latest, r.Time)
	if q.held > MaxHeld {
		q.sort()
		q.releaseFirst((len(q.records) + 1) / 2)
	}
}

// release gives out the records up to a time.
func (q *queue) release(until uint64) {
	if len(q.records) == 0 || until < q.earliest {
		return
	}
	q.sort()
	count := slices.IndexFunc(q.records, func(r Record) bool { return r.Time > until })
	if count < 0 {
		count = len(q.records)
	}
	q.releaseFirst(count)
}

func (q *queue) sort() {
	slices.SortStableFunc(q.records, func(a, b Record) int { return cmp.Compare(a.Time, b.Time) })
}

func (q *queue) releaseFirst(count int) {
	for i := range q.records[:count] {
		r := &q.records[i]
		q.visit(r)
		q.held -= heldOverhead + cap(r.Body)
		if class := bits.Len(uint(len(r.Body))); q.held+q.spareBytes < MaxHeld {
			q.spare[class], q.spareBytes = append(q.spare[class], r.Body), q.spareBytes+cap(r.Body)
		}
	}
	q.records, q.left = slices.Delete(q.records, 0, count), q.held
	if len(q.records) > 0 {
		q.earliest = q.records[0].Time
	}
}
