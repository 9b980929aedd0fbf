package export

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"
)

const (
	firstPause, lastPause = 500 * time.Millisecond, 30 * time.Second
	maxPostponement       = 10 * time.Minute
)

// refusal is a failure that trying again would not fix.
type refusal struct{ error }

// postponement is a failure that came with a time to wait.
type postponement struct {
	error
	wait time.Duration
}

func (q *Queue) send(ctx context.Context) {
	defer close(q.done)
	pause, hurry := firstPause, q.closing
	for ctx.Err() == nil {
		window := q.oldest()
		if window == nil {
			if !q.awaitWindow() {
				return
			}
			continue
		}
		err := q.Deliver(ctx, window.payloads[0])
		if ctx.Err() != nil {
			return
		}
		if q.settle(window, err) {
			pause = firstPause
			continue
		}
		// The jitter keeps a fleet from coming back all at once.
		wait, interrupt := pause/2+rand.N(pause/2), hurry
		if asked, ok := errors.AsType[postponement](err); ok {
			wait, interrupt = wait+min(asked.wait, maxPostponement), nil
		}
		select {
		case <-time.After(wait):
			pause = min(2*pause, lastPause)
		case <-interrupt:
			pause, hurry = firstPause, nil
		case <-ctx.Done():
		}
	}
}

// awaitWindow waits for a window to be queued. It returns false once the queue is closed and empty.
func (q *Queue) awaitWindow() bool {
	select {
	case <-q.added:
		return true
	case <-q.closing:
		return q.Counts().Queued > 0
	}
}

// settle records an attempt on a window's first payload, and reports whether that payload is done with.
func (q *Queue) settle(window *queuedWindow, err error) bool {
	refused := errors.As(err, new(refusal))
	q.report(err, refused)
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if err != nil {
		q.counts.Failures++
		if !refused {
			return false
		}
	}
	window.payloads, window.refused = window.payloads[1:], window.refused || refused
	switch {
	case len(window.payloads) > 0 || len(q.windows) == 0 || q.windows[0] != window:
	case window.refused:
		q.removeOldest(&q.counts.Refused)
	default:
		q.removeOldest(&q.counts.Delivered)
	}
	return true
}

// report warns of a failed delivery, and of recovery. It repeats a warning only every ten minutes.
func (q *Queue) report(err error, refused bool) {
	const repeatAfter = 10 * time.Minute
	switch {
	case err == nil:
		if !q.warnedOfFailure.IsZero() {
			counts := q.Counts()
			q.warn("%s works again; windows dropped since kprof started: %d", q.Name(), counts.Refused+counts.Overflow+counts.Expired)
		}
		q.warnedOfFailure = time.Time{}
	case refused && time.Since(q.warnedOfRefusal) > repeatAfter:
		q.warnedOfRefusal = time.Now()
		q.warn("%s: %v; that window is dropped", q.Name(), err)
	case !refused && time.Since(q.warnedOfFailure) > repeatAfter:
		q.warnedOfFailure = time.Now()
		q.warn("%s: %v; windows are queued until it works", q.Name(), err)
	}
}
