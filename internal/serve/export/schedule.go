package export

import (
	"errors"
	"math/rand/v2"
	"time"
)

const (
	firstPause, lastPause = 500 * time.Millisecond, 30 * time.Second
	maxPostponement       = 10 * time.Minute
	// One request that is put off pauses the others for at most this long, since it may be at fault itself.
	trialPause = 5 * time.Second
	// A request that has had no answer for this long lets the next one start beside it.
	patience      = 2 * time.Second
	maxUnanswered = 8
	// This is Pyroscope's default rate limit, in unpacked bytes a second. Over OTLP, a request that exceeds it may not be retried.
	maxRate = 4 << 20
)

// request is a payload in a queue. Only the sending goroutine uses the fields after its window.
type request struct {
	Payload
	window *queuedWindow

	isUnanswered bool
	retry        backoff
	// heldUntil is when the receiver has asked for this request to come again.
	heldUntil time.Time
}

func (r *request) hasFailed() bool { return r.retry.failures > 0 }

// backoff is an exponential back-off. Its zero value has no pause.
type backoff struct {
	failures int
	until    time.Time
}

func (b *backoff) fail() {
	pause := min(firstPause<<min(b.failures, 16), lastPause)
	b.failures++
	// The jitter keeps a fleet from coming back all at once.
	b.until = time.Now().Add(pause/2 + rand.N(pause/2))
}

// schedule decides which request goes next, and when, so that none holds up the others.
//
// An answer does not say whether the fault is the receiver's or the request's. So a first attempt never backs off, which
// costs the receiver no more than when it is well. A retry waits both for the receiver's back-off, which any success ends,
// and for the request's own.
type schedule struct {
	retry backoff
	// No request starts before heldUntil, which is what the receiver has asked for or can take.
	heldUntil time.Time
	// postponed counts the first attempts that the receiver has put off since it last took a request.
	postponed int

	unanswered int
	// awaited is the latest request, while it has no answer.
	awaited      *request
	awaitedSince time.Time
}

// next chooses the request that is due first, and of those the one that has failed least, and then the oldest. It may return nil.
func (s *schedule) next(requests []*request) (next *request, due time.Time) {
	earliest := later(time.Now(), s.heldUntil)
	if s.awaited != nil {
		earliest = later(earliest, s.awaitedSince.Add(patience))
	}
	for _, r := range requests {
		at, room := later(earliest, r.heldUntil), maxUnanswered
		if r.hasFailed() {
			at, room = later(at, later(s.retry.until, r.retry.until)), maxUnanswered/2
		}
		if r.isUnanswered || s.unanswered >= room {
			continue
		}
		if next == nil || at.Before(due) || at.Equal(due) && r.retry.failures < next.retry.failures {
			next, due = r, at
		}
	}
	return next, due
}

func (s *schedule) begin(r *request) {
	r.isUnanswered = true
	s.unanswered++
	s.awaited, s.awaitedSince = r, time.Now()
}

func (s *schedule) end(o outcome) {
	o.isUnanswered = false
	s.unanswered--
	if s.awaited == o.request {
		s.awaited = nil
	}
	hold := time.Duration(o.Weight) * time.Second / maxRate
	if asked, ok := errors.AsType[postponement](o.err); ok {
		hold = s.postpone(o.request, min(asked.wait, maxPostponement)+rand.N(firstPause))
	}
	s.heldUntil = later(s.heldUntil, time.Now().Add(hold))
	if o.err == nil || isRefusal(o.err) {
		s.retry, s.postponed = backoff{}, 0
		return
	}
	s.retry.fail()
	o.retry.fail()
}

// postpone makes a request wait as the receiver asks, and returns how long the others wait.
// They wait as long only when a second new request is put off too, which shows that the receiver means them all.
func (s *schedule) postpone(r *request, wait time.Duration) time.Duration {
	r.heldUntil = time.Now().Add(wait)
	if !r.hasFailed() {
		s.postponed++
	}
	switch {
	case s.postponed > 1:
		return wait
	case r.hasFailed():
		return 0
	}
	return min(wait, trialPause)
}

// hurry ends all back-off, for the last attempts before kprof stops.
func (s *schedule) hurry(requests []*request) {
	s.retry = backoff{}
	for _, r := range requests {
		r.retry = backoff{failures: min(r.retry.failures, 1)}
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
