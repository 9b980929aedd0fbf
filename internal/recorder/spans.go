package recorder

import (
	"time"

	"github.com/kprof/kprof/internal/resolve"
	"github.com/kprof/kprof/internal/sampler/event"
)

// openSpan is a span, such as a wait, whose sample has come and whose end has not.
type openSpan struct {
	event.Span
	chargedUntil uint64
	unwanted     bool
	// key has no source if the sample was lost, and no trace while the sample is parked.
	key rowKey
	// early is what is to be charged once the sample has been resolved.
	early []event.Interval
}

func (c *collector) beginSpan(sample *event.Sample, wanted bool) {
	if open := c.spans[sample.Span.Owner]; open != nil && open.Span == sample.Span {
		return
	}
	open := &openSpan{Span: sample.Span, unwanted: !wanted, key: rowKey{source: sample.Source, labels: sample.Labels}}
	c.spans[open.Owner] = open
	if !wanted {
		return
	}
	c.resolver.Resolve(sample, func(sample *event.Sample, stack *resolve.Stack) {
		open.key.trace = c.traceOf(sample, stack)
		for _, interval := range open.early {
			c.charge(open, interval)
		}
		open.early = nil
	})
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
	switch {
	case open.unwanted:
	case open.key.source != nil && open.key.trace == nil:
		open.early = append(open.early, interval)
	default:
		c.charge(open, interval)
	}
}

// charge gives each window the part of an interval that lies in it and that no earlier interval has covered.
func (c *collector) charge(open *openSpan, interval event.Interval) {
	for _, w := range c.windows {
		from, until := w.overlap(max(interval.From, open.chargedUntil), interval.Until)
		if from >= until {
			continue
		}
		length := int64((until - from) * interval.Weight)
		if open.key.source == nil {
			w.stats.Lost.WaitTime += time.Duration(length)
		} else {
			c.row(w, open.key, from)[c.columns.bySource[open.key.source][0]] += length
		}
	}
	open.chargedUntil = max(open.chargedUntil, interval.Until)
}
