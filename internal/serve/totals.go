package serve

import (
	"sync"
	"time"

	"github.com/kprof/kprof/internal/recorder"
)

// totals adds up all finished windows.
type totals struct {
	mutex   sync.Mutex
	updated time.Time

	windows, samples, lostSamples, completeStacks, truncatedStacks uint64
	lostWaitTime                                                   time.Duration
	counts                                                         counts
}

func (t *totals) add(result recorder.Result) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.updated = time.Now()
	t.windows++
	t.samples += result.Samples
	t.lostSamples += result.Lost.Samples
	t.lostWaitTime += result.Lost.WaitTime
	t.completeStacks += result.CompleteStacks()
	t.truncatedStacks += result.AllUserStacks() - result.CompleteStacks()
	t.counts.add(result.Profile)
}

// age is the time since the last window ended, or since the start.
func (t *totals) age() time.Duration {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return time.Since(t.updated)
}
