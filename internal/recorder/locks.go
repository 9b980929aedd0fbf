package recorder

import (
	"cmp"
	"maps"
	"slices"
	"sort"

	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/schema"
)

// Past this many holds, the older ones are forgotten.
const maxHolds = 128 << 10

// hold is a span of time for which one task held a lock that others were waiting for.
type hold struct {
	from, until uint64
	holder      *future[waker]
}

// holdTable keeps each lock's holds in order, for the waits that are still to end. The zero value is empty.
type holdTable struct {
	byLock map[uint64][]hold
	count  int
	// tookAt is when each thread last came out of a wait that was read from its stack.
	tookAt map[uint32]uint64
}

func (t *holdTable) add(lock uint64, h hold) {
	if t.byLock == nil {
		t.byLock = map[uint64][]hold{}
	}
	t.byLock[lock] = append(t.byLock[lock], h)
	for t.count++; t.count > maxHolds; {
		oldest := h.until
		for _, holds := range t.byLock {
			oldest = min(oldest, holds[0].until)
		}
		t.forget(oldest + (h.until-oldest)/2)
	}
}

func (t *holdTable) noteTaking(thread uint32, at uint64) {
	if t.tookAt == nil || len(t.tookAt) >= maxHolds {
		t.tookAt = map[uint32]uint64{}
	}
	t.tookAt[thread] = at
}

// forget drops the holds that had ended by a time.
func (t *holdTable) forget(until uint64) {
	maps.DeleteFunc(t.tookAt, func(_ uint32, at uint64) bool { return at <= until })
	for lock, holds := range t.byLock {
		kept := endingAfter(holds, until)
		t.count -= len(holds) - len(kept)
		if len(kept) == 0 {
			delete(t.byLock, lock)
		} else if len(kept) < len(holds) {
			t.byLock[lock] = slices.Clone(kept)
		}
	}
}

func endingAfter(holds []hold, at uint64) []hold {
	return holds[sort.Search(len(holds), func(i int) bool { return holds[i].until > at }):]
}

// labelLock completes the labels of a sample of a wait for a lock. It reports false if the sample turns out to be of no such wait.
func (c *collector) labelLock(sample *event.Sample) bool {
	if !sample.Lock.FromStack {
		if !sample.Lock.IsNamed {
			sample.Labels = sample.Labels.With(schema.LabelLock, c.resolver.Variable(sample.Lock.Address))
		}
		return true
	}
	kind := c.resolver.LockIn(sample)
	if kind == "" {
		return false
	}
	sample.Labels = sample.Labels.With(schema.LabelLockKind, kind).With(schema.LabelLockSource, schema.LockFromStack)
	if sample.Span == (event.Span{}) {
		sample.Labels = sample.Labels.With(schema.LabelLockState, schema.LockSpinning)
	}
	return true
}

func (c *collector) addHolder(sample *event.Sample) {
	if !sample.Lock.FromStack || c.resolver.Unlocks(sample) {
		// A waker that had to wait itself was most likely ahead in the same queue, and did not hold the lock until then.
		holder, since := new(future[waker]), cmp.Or(sample.Lock.HeldSince, c.holds.tookAt[sample.TID])
		c.holds.add(sample.Lock.Address, hold{since, sample.Time, holder})
		c.resolveWaker(sample, holder)
	}
}

// chargeLockWait divides a wait between spinning and sleeping, and among the lock's holders by how long each held it.
func (c *collector) chargeLockWait(open *openSpan, interval event.Interval) {
	wait, length := interval.Lock, max(interval.Until-min(interval.From, interval.Until), 1)
	spinning := min(float64(wait.Spun)/float64(length), 1)
	holds := c.holdsDuring(interval)
	if !wait.Traced && interval.Ended && c.config.Sampler.Causes {
		c.holds.noteTaking(open.thread, interval.Until)
	}
	open.key.then(func(key rowKey) {
		sharesOfHolders(holds, heldTime(interval, holds), map[waker]float64{}, func(holders map[waker]float64) {
			in := func(state string) rowKey {
				labelled := key
				labelled.labels = key.labels.With(schema.LabelLockState, state)
				return labelled
			}
			spun, slept := part{in(schema.LockSpinning), spinning}, part{in(schema.LockSleeping), 1 - spinning}
			switch {
			case spinning == 1:
				c.charge(open, interval, spun.among(holders)...)
			case wait.HoldersFrom > interval.Since:
				// No holders are known for the time that a mutex's waiter spins before it joins the queue.
				c.charge(open, interval, append(slept.among(holders), spun)...)
			default:
				c.charge(open, interval, append(slept.among(holders), spun.among(holders)...)...)
			}
		})
	})
}

// holdsDuring returns the holds that a wait may be shared among, cut to that wait.
func (c *collector) holdsDuring(interval event.Interval) (holds []hold) {
	wait := interval.Lock
	if wait.HoldersFrom == 0 {
		return nil
	}
	for _, h := range endingAfter(c.holds.byLock[wait.Address], wait.HoldersFrom) {
		h.from = max(h.from, wait.HoldersFrom)
		if h.from < h.until && h.until <= interval.Until {
			holds = append(holds, h)
		}
	}
	return holds
}

// heldTime returns for how much of a wait somebody held the lock. The rest goes on waking the next owner up,
// and is shared in the same proportions.
func heldTime(interval event.Interval, holds []hold) uint64 {
	wait, end := interval.Lock, interval.Until
	if !wait.Traced && interval.Ended && len(holds) > 0 {
		end = holds[len(holds)-1].until
	}
	return max(end-min(wait.HoldersFrom+wait.Free, end), 1)
}

// sharesOfHolders calls done with each holder's share of that time, once they have all been resolved.
func sharesOfHolders(holds []hold, held uint64, shares map[waker]float64, done func(map[waker]float64)) {
	if len(holds) == 0 {
		done(shares)
		return
	}
	holds[0].holder.then(func(holder waker) {
		shares[holder] += float64(holds[0].until-holds[0].from) / float64(held)
		sharesOfHolders(holds[1:], held, shares, done)
	})
}

// among divides a part among holders, and leaves the rest with none. The largest comes first.
func (p part) among(holders map[waker]float64) (parts []part) {
	var known float64
	for _, share := range holders {
		known += share
	}
	// A gap that began before the wait did is counted whole, so the shares can add up to more than one.
	scale := p.share / max(known, 1)
	for holder, share := range holders {
		key := p.key
		key.waker = holder
		parts = append(parts, part{key, share * scale})
	}
	parts = append(parts, part{p.key, p.share - known*scale})
	slices.SortFunc(parts, func(a, b part) int { return cmp.Compare(b.share, a.share) })
	return parts
}
