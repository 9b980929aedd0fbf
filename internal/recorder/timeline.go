package recorder

import (
	"slices"
	"time"

	"github.com/kprof/kprof/internal/pprofout"
	"github.com/kprof/kprof/internal/schema"
)

// Limits on a window's timeline. A profile repeats a row's stack at each of its moments, and the frames count those repeats.
// Past the limits times get coarser. They never cost a stack its frames.
const (
	MaxMoments      = 2 << 20
	MaxMomentFrames = 128 << 20
)

// moment is the part of a row that happened on one CPU in one step of time, or one long wait.
type moment struct {
	// at is since the window's start: the beginning of the step, or exactly that of a long wait.
	at  time.Duration
	row int32
	cpu int32
}

// timeline divides the values of a window's rows among moments. The rows themselves get their sums when it ends.
type timeline struct {
	step    time.Duration
	columns int

	index   map[moment]int32
	moments []moment
	sums    []int64 // each moment's values, one moment after another
	frames  int
	latest  time.Duration

	maxMoments, maxFrames int
}

func newTimeline(step time.Duration, columns int) *timeline {
	return &timeline{step: step, columns: columns, index: map[moment]int32{}, maxMoments: MaxMoments, maxFrames: MaxMomentFrames}
}

// values returns the values of a moment, whose time need not be rounded yet. They are valid until the next call.
func (t *timeline) values(m moment, key *rowKey) []int64 {
	if !schema.IsLongWait(key.length, t.step) {
		m.at = max(m.at, 0).Truncate(t.step)
	}
	i, known := t.index[m]
	if !known {
		i = int32(len(t.moments))
		t.index[m], t.moments, t.sums = i, append(t.moments, m), append(t.sums, make([]int64, t.columns)...)
		t.frames += key.frames()
		t.latest = max(t.latest, m.at)
	}
	return t.valuesAt(int(i))
}

func (t *timeline) valuesAt(i int) []int64 { return t.sums[i*t.columns:][:t.columns:t.columns] }

// makeRoom doubles the step of a full timeline until a quarter of it is free. It reports false if no step would do.
func (t *timeline) makeRoom(rows []rowKey) bool {
	if len(t.moments) < t.maxMoments && t.frames < t.maxFrames {
		return true
	}
	for len(t.moments) > t.maxMoments/4*3 || t.frames > t.maxFrames/4*3 {
		if 2*t.step > t.latest {
			return false
		}
		t.double(rows)
	}
	return true
}

// double doubles the step, and adds up the moments that then fall together.
// It works in place, since no moment moves to a later index.
func (t *timeline) double(rows []rowKey) {
	before := *t
	t.step, t.moments, t.sums, t.frames = 2*t.step, t.moments[:0], t.sums[:0], 0
	clear(t.index)
	moved := make([]int64, t.columns)
	for i, m := range before.moments {
		copy(moved, before.valuesAt(i))
		addTo(t.values(m, &rows[m.row]), moved)
	}
}

// end gives the rows the sums of their moments. The timeline takes no more after that.
func (t *timeline) end(rows *rowTable) {
	t.index = nil
	for i, m := range t.moments {
		addTo(rows.sums[int(m.row)*t.columns:], t.valuesAt(i))
	}
}

// inOrder returns the moments of a timeline that has ended, by time.
func (t *timeline) inOrder() *pprofout.Timeline {
	order := make([]int32, len(t.moments))
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortStableFunc(order, func(a, b int32) int { return int(t.moments[a].at - t.moments[b].at) })
	return &pprofout.Timeline{Step: t.step, Moments: func(yield func(pprofout.Moment) bool) {
		for _, i := range order {
			if m := t.moments[i]; !yield(pprofout.Moment{Row: int(m.row), At: m.at, CPU: int(m.cpu), Values: t.valuesAt(int(i))}) {
				return
			}
		}
	}}
}

func addTo(sums, values []int64) {
	for i, value := range values {
		sums[i] += value
	}
}

// valuesAt returns where to count what happened to a row at a time. For a wait that is when it began, which may be
// before the window. The values are valid until the next call.
func (w *Window) valuesAt(row int32, cpu int32, at uint64, columns int) []int64 {
	if w.timeline != nil && !w.timeline.makeRoom(w.rows.keys) {
		w.timeline.end(&w.rows)
		w.timeline = nil
	}
	if w.timeline == nil {
		return w.rows.sums[int(row)*columns:][:columns:columns]
	}
	if !w.continues {
		at = max(at, w.start)
	}
	return w.timeline.values(moment{time.Duration(at - w.start), row, cpu}, &w.rows.keys[row])
}

// warnOfTimeline says what a window's timeline gave up to stay within its limits.
func (r *Recorder) warnOfTimeline(w *Window) {
	const advice = "record for less time, at a lower -F, or fewer processes"
	switch warn := r.log.Into(&w.warnings); {
	case r.config.TimeStep == 0:
	case w.timeline == nil:
		warn("the profile has no timeline, because it has too many different stacks for one; %s", advice)
	case w.timeline.step != r.config.TimeStep:
		warn("the timeline reached its limit, so its steps are %v long and shorter waits share rows; %s", w.timeline.step, advice)
	}
}
