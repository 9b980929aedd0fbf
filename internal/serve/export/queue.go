// Package export delivers finished windows to Pyroscope, an OpenTelemetry collector or a folder, without ever holding sampling up.
package export

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/formats/pprof"
)

// Payload is one request or one file: a window, or a part of one that is too large for its receiver.
type Payload struct {
	Start, End time.Time
	Body       []byte
	// Weight is the bytes that it takes of a receiver's rate limit. It is zero for a file.
	Weight int
}

func newPayload(p *profile.Profile, body []byte) Payload {
	return Payload{Start: time.Unix(0, p.TimeNanos), End: time.Unix(0, p.TimeNanos+p.DurationNanos), Body: body}
}

// Destination is somewhere that windows go.
type Destination interface {
	Name() string
	// Pack encodes a window as the payloads to deliver. It must not keep the profile.
	// The window's Profile has its samples with no times, whether or not it has a timeline.
	Pack(pprof.Stream) []Payload
	// Deliver sends one payload. It is called again after an error, unless that is a refusal.
	// Calls may overlap, and come in any order.
	Deliver(context.Context, Payload) error
}

const (
	maxQueuedBytes = 16 << 20
	// Pyroscope takes nothing that is over an hour old.
	maxQueuedAge = 55 * time.Minute
)

// Counts says how delivery has gone. Failures counts attempts, and the other counters count windows.
type Counts struct {
	Delivered, Failures        uint64
	Refused, Overflow, Expired uint64 // dropped
	Queued, QueuedBytes        int
}

type queuedWindow struct {
	requests []*request // those that are not done with
	size     int
	added    time.Time
	refused  bool
}

// Queue delivers windows to one destination, and drops the oldest when too many wait.
type Queue struct {
	Destination
	warn func(format string, args ...any)

	added, closing, done chan struct{}
	abort                context.CancelFunc

	mutex   sync.Mutex
	windows []*queuedWindow
	counts  Counts

	// These say when each kind of failure was last warned of. Only the sending goroutine uses them.
	warnedOfFailure, warnedOfRefusal time.Time
}

// NewQueue starts delivering. Close it afterwards.
func NewQueue(to Destination, warn func(format string, args ...any)) *Queue {
	ctx, abort := context.WithCancel(context.Background())
	q := &Queue{Destination: to, warn: warn, abort: abort, added: make(chan struct{}, 1), closing: make(chan struct{}), done: make(chan struct{})}
	go q.send(ctx)
	return q
}

// Add queues a window, and never waits for the destination.
func (q *Queue) Add(p pprof.Stream) {
	window := &queuedWindow{added: time.Now()}
	for _, payload := range q.Pack(p) {
		window.requests = append(window.requests, &request{Payload: payload, window: window})
		window.size += cap(payload.Body)
	}
	if len(window.requests) == 0 {
		return
	}
	q.mutex.Lock()
	defer q.mutex.Unlock()
	q.windows = append(q.windows, window)
	q.counts.QueuedBytes += window.size
	for q.counts.QueuedBytes > maxQueuedBytes && len(q.windows) > 1 {
		q.remove(0, &q.counts.Overflow)
	}
	select {
	case q.added <- struct{}{}:
	default:
	}
}

// Counts says how delivery has gone so far.
func (q *Queue) Counts() Counts {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	counts := q.counts
	counts.Queued = len(q.windows)
	return counts
}

// Close delivers what it can until ctx ends, and warns of the rest.
func (q *Queue) Close(ctx context.Context) {
	close(q.closing)
	select {
	case <-q.done:
	case <-ctx.Done():
	}
	q.abort()
	if left := q.Counts().Queued; left > 0 {
		q.warn("%s: stopping with windows undelivered: %d", q.Name(), left)
	}
}

// remove takes a window out of the queue, and adds it to a count.
func (q *Queue) remove(i int, count *uint64) {
	*count++
	q.counts.QueuedBytes -= q.windows[i].size
	q.windows = slices.Delete(q.windows, i, i+1)
}

// requests drops the windows that are too old, and returns the requests of the others, the oldest first.
func (q *Queue) requests() (all []*request) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	for len(q.windows) > 0 && time.Since(q.windows[0].added) > maxQueuedAge {
		q.remove(0, &q.counts.Expired)
	}
	for _, window := range q.windows {
		all = append(all, window.requests...)
	}
	return all
}
