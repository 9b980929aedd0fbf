package recorder

import (
	"maps"
	"slices"
	"time"

	"github.com/kprof/kprof/internal/resolve"
	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/schema"
)

// A thread can be woken while it is still on its way off the CPU, up to about this long before its wait begins.
const earliestWakeUp = uint64(100 * time.Microsecond)

// openSpan is a span, such as a wait, whose sample has come and whose end has not.
type openSpan struct {
	event.Span
	thread    uint32
	preempted bool
	// key is nil if the sample was lost, and has no trace if the sample is not wanted.
	key *future[rowKey]
	// chargedTo is the windows that have had their part, and may still see another interval.
	chargedTo []*Window
}

// wakeUp is the last that a thread was woken.
type wakeUp struct {
	at    uint64
	waker future[waker]
}

// waker is what ended a wait, or held the lock that was waited for. The zero value is unknown.
type waker struct {
	trace       *trace
	isInterrupt bool
}

func (c *collector) beginSpan(sample *event.Sample, wanted bool, cause *future[*submitter]) {
	open := &openSpan{Span: sample.Span, thread: sample.TID, preempted: sample.Preempted, key: new(future[rowKey])}
	// A thread's own sample is better than one that was taken of it from outside.
	if earlier := c.spans[open.Owner]; earlier != nil && earlier.Span == open.Span {
		if sample.UserStack == event.NotRunning {
			return
		}
		open.chargedTo = earlier.chargedTo
	}
	c.spans[open.Owner] = open
	if wanted {
		c.resolveRow(sample, cause, open.key.set)
	} else {
		open.key.set(rowKey{})
	}
}

// addWaker keeps a waker until its wait ends.
func (c *collector) addWaker(sample *event.Sample) {
	woken := &wakeUp{at: sample.Time}
	c.wakeUps[sample.Span.Owner] = woken
	c.resolveWaker(sample, &woken.waker)
}

// resolveWaker keeps, of an interrupt, nothing of the task that happened to be running.
func (c *collector) resolveWaker(sample *event.Sample, into *future[waker]) {
	if frames := c.resolver.InterruptFrames(sample); frames != nil {
		into.set(waker{c.traces.intern(task{}, frames), true})
		return
	}
	c.resolver.Resolve(sample, func(sample *event.Sample, stack *resolve.Stack) {
		into.set(waker{trace: c.traceOf(sample, stack)})
	})
}

// forgetWakeUps drops those that ended no recorded wait.
func (c *collector) forgetWakeUps(now uint64) {
	maps.DeleteFunc(c.wakeUps, func(_ uint32, woken *wakeUp) bool { return woken.at+uint64(time.Minute) < now })
}

// Interval is part of event.Handler.
func (c *collector) Interval(interval event.Interval) {
	open := c.spans[interval.Owner]
	if open == nil || open.Span != interval.Span {
		if interval.Lock.Address != 0 {
			return // it was a wait for something else
		}
		open = &openSpan{Span: interval.Span}
		if !interval.Ended {
			c.spans[interval.Owner] = open
		}
	} else if interval.Ended {
		delete(c.spans, interval.Owner)
	}
	if interval.Lock.Address != 0 {
		c.chargeLockWait(open, interval)
		return
	}
	var wokenBy *future[waker]
	if woken := c.wakeUps[interval.Owner]; woken != nil && interval.Ended {
		delete(c.wakeUps, interval.Owner)
		if !open.preempted && woken.at+earliestWakeUp >= interval.Since {
			wokenBy = &woken.waker
		}
	}
	open.key.then(func(key rowKey) {
		wokenBy.then(func(by waker) {
			key.waker = by
			c.charge(open, interval, part{key, 1})
		})
	})
}

// part is the share of a span that one row gets.
type part struct {
	key   rowKey
	share float64
}

// charge gives each window its part of a span, once: when the span ends, or else when the window does.
// The first of the parts also gets the span's count.
func (c *collector) charge(open *openSpan, interval event.Interval, parts ...part) {
	open.chargedTo = slices.DeleteFunc(open.chargedTo, func(w *Window) bool { return !slices.Contains(c.windows, w) })
	for _, w := range c.windows {
		from, until := w.overlap(interval.From, interval.Until)
		if from >= until || !interval.Ended && interval.Until < w.end || slices.Contains(open.chargedTo, w) {
			continue
		}
		if !interval.Ended {
			open.chargedTo = append(open.chargedTo, w)
		}
		switch length := int64((until - from) * interval.Weight); {
		case open.key == nil:
			w.stats.Lost.WaitTime += time.Duration(length)
		case parts[0].key.trace != nil:
			c.chargeParts(w, interval, length, parts)
		}
	}
}

func (c *collector) chargeParts(w *Window, interval event.Interval, length int64, parts []part) {
	bucket, _ := schema.WaitBucket(int64(interval.Until - interval.From))
	// The values of a span's source end with its length and its count.
	columns := c.columns.bySource[parts[0].key.source]
	lengthAt, countAt := columns[len(columns)-2], columns[len(columns)-1]
	add := func(key rowKey, length int64) []int64 {
		key.length = bucket
		values := c.row(w, key, interval.From)
		values[lengthAt] += length
		return values
	}
	rest := length
	for _, p := range parts[1:] {
		if share := int64(p.share * float64(length)); share > 0 {
			add(p.key, share)
			rest -= share
		}
	}
	values := add(parts[0].key, rest)
	// A span counts in the first of the windows that follow one another.
	if interval.From >= w.start || !w.continues {
		values[countAt] += int64(interval.Weight)
		if interval.Lock.Traced {
			values[columns[0]]++
			w.stats.Samples++
		}
	}
}
