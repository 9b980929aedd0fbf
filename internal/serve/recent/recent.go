// Package recent keeps the last minutes of serve's windows, and shows them as a flame graph.
package recent

import (
	"bytes"
	"slices"
	"sync"
	"time"

	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks"
)

const (
	maxTime  = 5 * time.Minute
	maxBytes = 8 << 20
	// A timeline has a row for nearly every sample. This is room for five minutes of 16 busy CPUs.
	maxTimelineBytes = 32 << 20
)

// Windows holds the last windows, packed to save memory. It is the handler of their page.
type Windows struct {
	length time.Duration // the nominal length of a window
	// drawing is a semaphore. One page at a time bounds the memory, that of pages on their way to slow clients too.
	drawing chan struct{}

	mutex   sync.Mutex
	windows []packedWindow // the oldest first
	bytes   int
}

type packedWindow struct {
	ended       time.Time
	pprof       []byte
	hasTimeline bool
}

// New returns an empty store for windows that are cut at an interval.
func New(length time.Duration) *Windows {
	return &Windows{length: length, drawing: make(chan struct{}, 1)}
}

// Add keeps a window that has just ended, and drops those that are too old or take too much room.
func (r *Windows) Add(p pprof.Stream) {
	added := packedWindow{time.Now(), p.Pack(), p.Samples != nil}
	limit := maxBytes
	if added.hasTimeline {
		limit = maxTimelineBytes
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.windows, r.bytes = append(r.windows, added), r.bytes+len(added.pprof)
	for len(r.windows) > 1 && (r.bytes > limit || time.Since(r.windows[0].ended) >= maxTime) {
		r.bytes -= len(r.windows[0].pprof)
		r.windows = slices.Delete(r.windows, 0, 1)
	}
}

// sum adds up the fewest of the newest windows that cover a span.
//
// Windows end a little early or late, so the time that is covered is rounded to whole windows before it is compared.
// Otherwise a span of six windows would take a seventh whenever the six fell a millisecond short.
func (r *Windows) sum(span time.Duration) (*stacks.Set, error) {
	r.mutex.Lock()
	windows := slices.Clone(r.windows)
	r.mutex.Unlock()
	builder := stacks.NewBuilder()
	// Numbers split stacks most, and a server is short of memory. Only a heat map needs one, to find each thread's stalls.
	builder.Keep = func(label string) bool {
		if label == schema.LabelTID {
			return windows[0].hasTimeline
		}
		return stacks.KeepMost(label) && !slices.Contains([]string{schema.LabelCPU, schema.LabelPID, schema.LabelWakerPID, schema.LabelHolderPID}, label)
	}
	var covered time.Duration
	for _, window := range slices.Backward(windows) {
		if covered.Round(r.length) >= span || windows[len(windows)-1].ended.Sub(window.ended) >= span+r.length {
			break
		}
		p, err := pprof.Decode(bytes.NewReader(window.pprof))
		if err == nil {
			err = builder.AddStream(p)
		}
		if err != nil {
			return nil, err
		}
		covered += time.Duration(p.DurationNanos)
	}
	return builder.Set(), nil
}
