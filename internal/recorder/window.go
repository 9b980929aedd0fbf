package recorder

import (
	"math"
	"slices"
	"time"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/sampler"
	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/unwind"
)

// Window gathers the samples of a span of time. Windows may overlap.
type Window struct {
	recorder     *Recorder
	start, end   uint64
	startedAt    time.Time
	warnings     warningSet
	throttled    time.Duration // added up over the CPUs
	lossesBefore event.Losses
	cpus         int
	rows         rowTable
	stats        Stats
}

// Stats says how a window went.
type Stats struct {
	Samples uint64
	Lost    event.Losses
	// UserStacks counts the samples and waits that had a user stack, by how its walk ended.
	UserStacks [unwind.OutcomeCount]uint64
	// InKernel is how many of those the BPF program finished.
	InKernel uint64
}

// AllUserStacks is the sum of UserStacks.
func (s *Stats) AllUserStacks() (total uint64) {
	for _, count := range s.UserStacks {
		total += count
	}
	return total
}

// Result is a finished window.
type Result struct {
	Profile *profile.Profile
	Stats
}

// Begin opens another window, beside any that are open. Sampling must have started.
func (r *Recorder) Begin() *Window {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.begin(event.Now())
}

func (r *Recorder) begin(start uint64) *Window {
	c := r.collector
	w := &Window{recorder: r, start: start, end: math.MaxUint64, startedAt: event.WallTime(start)}
	if !r.closed {
		w.lossesBefore, w.cpus = r.sampler.Losses(), r.sampler.CPUs()
	}
	c.windows = append(c.windows, w)
	return w
}

func (w *Window) holds(time uint64) bool { return w.start <= time && time < w.end }

// Samples returns how many samples the window has so far.
func (w *Window) Samples() uint64 {
	w.recorder.mutex.Lock()
	defer w.recorder.mutex.Unlock()
	return w.stats.Samples
}

// End ends the window now. Sampling goes on while its frames are named.
func (w *Window) End() Result {
	w.finish(func() {})
	return w.recorder.build(w)
}

// Cut ends the window now, and begins the next at the same instant.
func (w *Window) Cut() (result Result, next *Window) {
	w.finish(func() {
		next = w.recorder.begin(w.end)
		next.startedAt = w.startedAt.Add(time.Duration(w.end - w.start))
		// Follow the wall clock only when it has been set, so that the windows' times meet exactly.
		if actual := event.WallTime(w.end); actual.Round(0).Sub(next.startedAt.Round(0)).Abs() > time.Second {
			next.startedAt = actual
		}
	})
	w.recorder.mutex.Lock()
	next.lossesBefore = w.lossesBefore
	w.recorder.collector.trim(w.end)
	w.recorder.mutex.Unlock()
	return w.recorder.build(w), next
}

// EndLast ends the window and closes the Recorder, so that nothing is sampled while frames are named.
func (w *Window) EndLast() Result {
	w.finish(w.recorder.sampler.StopTicks)
	w.recorder.Close()
	return w.recorder.build(w)
}

// Discard drops the window.
func (w *Window) Discard() {
	w.recorder.mutex.Lock()
	defer w.recorder.mutex.Unlock()
	w.remove()
}

func (w *Window) remove() {
	c := w.recorder.collector
	c.windows = slices.DeleteFunc(c.windows, func(other *Window) bool { return other == w })
}

// finish calls atEnd at the window's last instant, and then takes in what is still in the buffers.
func (w *Window) finish(atEnd func()) {
	r := w.recorder
	r.mutex.Lock()
	defer r.mutex.Unlock()
	defer w.remove()
	w.end = event.Now()
	if atEnd(); r.closed {
		return
	}
	r.sampler.SweepWaits()
	time.Sleep(sampler.Lag)
	r.drain()

	now := r.sampler.Losses()
	w.stats.Lost.AddGrowth(w.lossesBefore, now)
	w.lossesBefore = now
}
