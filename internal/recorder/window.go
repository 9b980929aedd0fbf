package recorder

import (
	"iter"
	"math"
	"slices"
	"time"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/base/warning"
	"github.com/kprof/kprof/internal/sampler/event"
)

// Window gathers the samples of a span of time. Windows may overlap.
type Window struct {
	recorder      *Recorder
	start, end    uint64
	startedAt     time.Time
	lossesBefore  event.Losses
	workersBefore event.WorkerTime
	continues     bool // Cut began it
	cpus          int

	rows      rowTable
	timeline  *timeline // nil if there is none
	stats     Stats
	warnings  warning.Set
	throttled time.Duration // added up over the CPUs
	next      *Window       // the one that Cut began
}

// Result is a finished window.
type Result struct {
	// Profile has no times, with or without Config.TimeStep.
	Profile *profile.Profile
	Stats
	// Timeline yields Profile's samples divided by time and CPU, each valid until the next. It is nil if there is no timeline.
	Timeline iter.Seq[*profile.Sample]
}

const stillOpen = math.MaxUint64

// Begin opens another window, beside any that are open. Sampling must have started.
func (r *Recorder) Begin() *Window {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.begin(r.clock.Now())
}

func (r *Recorder) begin(start uint64) *Window {
	w := &Window{recorder: r, start: start, end: stillOpen, startedAt: r.clock.WallTime(start)}
	if step := r.config.TimeStep; step != 0 {
		w.timeline = newTimeline(step, len(r.collector.columns.types))
	}
	if !r.closed {
		w.lossesBefore, w.workersBefore, w.cpus = r.stream.Losses(), r.stream.WorkerTime(), r.stream.CPUs()
	}
	r.collector.windows = append(r.collector.windows, w)
	return w
}

func (w *Window) holds(time uint64) bool { return w.start <= time && time < w.end }

// overlap returns the part of a span of time that lies in the window. It is empty if from is not before until.
func (w *Window) overlap(start, end uint64) (from, until uint64) {
	return max(start, w.start), min(end, w.end)
}

// Samples returns how many samples the window has so far.
func (w *Window) Samples() uint64 {
	w.recorder.mutex.Lock()
	defer w.recorder.mutex.Unlock()
	return w.stats.Samples
}

// End ends the window now, unless Recorder.Stop has ended it, and names its frames. Sampling goes on meanwhile.
func (w *Window) End() Result {
	r := w.recorder
	r.mutex.Lock()
	r.finish(r.clock.Now(), w)
	r.mutex.Unlock()
	return r.build(w)
}

// Cut ends the window now, and begins the next at the same instant.
func (w *Window) Cut() (result Result, next *Window) {
	r := w.recorder
	r.mutex.Lock()
	now := r.clock.Now()
	w.next = r.begin(now)
	next = w.next
	next.continues = true
	// The wall clock is followed only when it has been set, so that the windows' times meet exactly.
	if expected := w.startedAt.Add(time.Duration(now - w.start)); next.startedAt.Round(0).Sub(expected.Round(0)).Abs() <= time.Second {
		next.startedAt = expected
	}
	r.finish(now, w)
	r.collector.trim(now)
	r.mutex.Unlock()
	return r.build(w), next
}

// Discard drops the window.
func (w *Window) Discard() {
	w.recorder.mutex.Lock()
	defer w.recorder.mutex.Unlock()
	w.recorder.collector.remove(w)
}

// finish ends those of the windows that are open, and takes in all that happened before their end.
// It lets go of the mutex while it waits for parked samples.
func (r *Recorder) finish(end uint64, windows ...*Window) {
	windows = slices.Clone(windows)
	ending := slices.DeleteFunc(slices.Clone(windows), func(w *Window) bool { return w.end != stillOpen })
	for _, w := range ending {
		w.end = end
	}
	if len(windows) > 0 && !r.closed {
		// A stream that has fallen behind needs several batches to reach the end.
		for until := uint64(0); until < end; {
			r.stream.Flush()
			until = r.deliver()
		}
		losses, workers := r.stream.Losses(), r.stream.WorkerTime()
		for _, w := range ending {
			w.stats.Lost.AddGrowth(w.lossesBefore, losses)
			w.stats.Workers = event.WorkerTime{All: workers.All - w.workersBefore.All, Caused: workers.Caused - w.workersBefore.Caused}
			if w.next != nil {
				w.next.lossesBefore, w.next.workersBefore, w.next = losses, workers, nil
			}
		}
		for parked := r.collector.resolver.Barrier(); !parked.Passed() && !r.closed; {
			r.progress.Wait()
		}
	}
	for _, w := range windows {
		r.collector.remove(w)
	}
}
