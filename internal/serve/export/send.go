package export

import (
	"context"
	"errors"
	"slices"
	"time"
)

// refusal is a failure that trying again would not fix, or after which the protocol forbids it.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// postponement is a failure that came with a time to wait.
type postponement struct {
	error
	wait time.Duration
}

type outcome struct {
	*request
	err error
}

// send makes attempts as the schedule allows, until the queue is closed and empty or ctx ends.
func (q *Queue) send(ctx context.Context) {
	defer close(q.done)
	var s schedule
	outcomes, closing := make(chan outcome, maxUnanswered), q.closing
	for {
		next, due := s.next(q.requests())
		if closing == nil && s.unanswered == 0 && next == nil {
			return
		}
		var ready <-chan time.Time
		if next != nil {
			ready = time.After(time.Until(due))
		}
		select {
		case <-ready:
			// The window may have grown too old during the wait.
			if slices.Contains(q.requests(), next) {
				s.begin(next)
				go func() { outcomes <- outcome{next, q.Deliver(ctx, next.Payload)} }()
			}
		case o := <-outcomes:
			if ctx.Err() != nil {
				return
			}
			s.end(o)
			q.settle(o)
			q.report(o.err)
		case <-q.added:
		case <-closing:
			closing = nil
			s.hurry(q.requests())
		case <-ctx.Done():
			return
		}
	}
}

func isRefusal(err error) bool { return errors.As(err, new(refusal)) }

// settle counts an attempt, and its window once all of that is done with.
func (q *Queue) settle(o outcome) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if o.err != nil {
		q.counts.Failures++
		if !isRefusal(o.err) {
			return
		}
	}
	window := o.window
	window.refused = window.refused || o.err != nil
	window.requests = slices.DeleteFunc(window.requests, func(r *request) bool { return r == o.request })
	switch i := slices.Index(q.windows, window); {
	case i < 0 || len(window.requests) > 0:
	case window.refused:
		q.remove(i, &q.counts.Refused)
	default:
		q.remove(i, &q.counts.Delivered)
	}
}

// report warns of a failed delivery, and of recovery. It repeats a warning only every ten minutes.
func (q *Queue) report(err error) {
	const repeatAfter = 10 * time.Minute
	switch {
	case err == nil:
		if !q.warnedOfFailure.IsZero() && !slices.ContainsFunc(q.requests(), (*request).hasFailed) {
			counts := q.Counts()
			q.warn("%s works again; windows dropped since kprof started: %d", q.Name(), counts.Refused+counts.Overflow+counts.Expired)
			q.warnedOfFailure = time.Time{}
		}
	case isRefusal(err):
		if time.Since(q.warnedOfRefusal) > repeatAfter {
			q.warnedOfRefusal = time.Now()
			q.warn("%s: %v; that window is dropped", q.Name(), err)
		}
	case time.Since(q.warnedOfFailure) > repeatAfter:
		q.warnedOfFailure = time.Now()
		q.warn("%s: %v; windows are queued until it works", q.Name(), err)
	}
}
