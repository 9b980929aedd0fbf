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

// waker is what ended a wait. The zero value is unknown.
type waker struct {
	trace       *trace
	isInterrupt bool
}

func (c *collector) beginSpan(sample *event.Sample, wanted bool, cause *future[*submitter]) {
	if open := c.spans[sample.Span.Owner]; open != nil && open.Span == sample.Span {
		return
	}
	open := &openSpan{Span: sample.Span, preempted: sample.Preempted, key: new(future[rowKey])}
	c.spans[open.Owner] = open
	if wanted {
		c.resolveRow(sample, cause, open.key.set)
	} else {
		open.key.set(rowKey{})
	}
}

// addWaker keeps a waker until its wait ends. Of an interrupt it keeps nothing of the task that happened to be running.
func (c *collector) addWaker(sample *event.Sample) {
	woken := &wakeUp{at: sample.Time}
	c.wakeUps[sample.Span.Owner] = woken
	if frames := c.resolver.InterruptFrames(sample); frames != nil {
		woken.waker.set(waker{c.traces.intern(task{}, frames), true})
		return
	}
	c.resolver.Resolve(sample, func(sample *event.Sample, stack *resolve.Stack) {
		woken.waker.set(waker{trace: c.traceOf(sample, stack)})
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
		open = &openSpan{Span: interval.Span}
		if !interval.Ended {
			c.spans[interval.Owner] = open
		}
	} else if interval.Ended {
		delete(c.spans, interval.Owner)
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
			c.charge(open, key, interval)
		})
	})
}

// charge gives each window its part of a span, once: when the span ends, or else when the window does.
func (c *collector) charge(open *openSpan, key rowKey, interval event.Interval) {
	open.chargedTo = slices.DeleteFunc(open.chargedTo, func(w *Window) bool { return !slices.Contains(c.windows, w) })
	key.length, _ = schema.WaitBucket(int64(interval.Until - min(interval.From, interval.Until)))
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
		case key.trace != nil:
			values, columns := c.row(w, key, interval.From), c.columns.bySource[key.source]
			values[columns[0]] += length
			// A span counts in the first of the windows that follow one another.
			if interval.From >= w.start || !w.continues {
				values[columns[1]] += int64(interval.Weight)
			}
		}
	}
}
