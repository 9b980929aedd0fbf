// Package threads lays a set of stacks out as threads over time, for the Firefox Profiler.
package threads

import (
	"cmp"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kprof/kprof/internal/formats/firefox"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks"
	"github.com/kprof/kprof/internal/view/wording"
)

// Needs reports whether WriteFirefox reads a label, which the Builder must then keep.
func Needs(label string) bool {
	return label == schema.LabelPID || label == schema.LabelTID || label == schema.LabelThread
}

// Caveats lists how the result differs from what a reader of it would suppose.
func Caveats(set *stacks.Set, value stacks.Value) []string {
	var caveats []string
	if s := newScale(set, value); !s.bySamples || s.unit > 1 {
		caveats = append(caveats, "a sample stands for "+s.describe())
	}
	if !set.HasTimeline() {
		caveats = append(caveats, "times are made up, because the profile has no timeline")
	}
	return caveats
}

// WriteFirefox writes a value of a set as samples. With a timeline, each long wait is also a marker, whatever the value.
func WriteFirefox(w io.Writer, set *stacks.Set, value stacks.Value) error {
	l := &layout{set: set, scale: newScale(set, value), kinds: newKinds(set)}
	title := "kprof: " + strings.TrimSpace(wording.Headline(set, value)+" "+wording.Filter(set))
	p := firefox.Profile{
		Title: strings.Join(append([]string{title}, Caveats(set, value)...), "; "), OS: strings.Join(wording.Header(&set.About), ", "),
		Start: set.Start, Interval: l.interval(), Categories: l.categories,
		HasCPUTime: set.HasTimeline() && l.worth > 0 && (value == stacks.CPU || value == stacks.Wall) && set.Event.Unit == stacks.Nanoseconds,
	}
	return p.Write(w, func(yield func(*firefox.Thread) bool) {
		written := false
		for _, group := range groupByThread(set, value) {
			if thread := l.thread(group); len(thread.Samples)+len(thread.Waits) > 0 {
				written = true
				if !yield(thread) {
					return
				}
			}
		}
		// The Firefox Profiler refuses a profile with no threads.
		if !written {
			yield(&firefox.Thread{Name: "nothing was sampled"})
		}
	})
}

// group is the stacks of one thread.
type group struct {
	pid, tid int64
	stacks   []*stacks.Stack // the heaviest first, which names the thread
	weight   int64
}

// groupByThread puts the heaviest thread first. Threads that have no IDs are told apart by name, and are given IDs that no real one has.
func groupByThread(set *stacks.Set, value stacks.Value) []*group {
	const beyondPIDs = 1 << 22
	madeUp := map[string]int64{}
	idOf := func(label, name string) int64 {
		if id, _ := strconv.ParseInt(label, 10, 32); id > 0 {
			return id
		}
		if madeUp[name] == 0 {
			madeUp[name] = beyondPIDs + int64(len(madeUp)) + 1
		}
		return madeUp[name]
	}
	var groups []*group
	byID := map[[2]int64]*group{}
	for _, stack := range set.Stacks {
		pid := idOf(stack.Label(schema.LabelPID), stack.Process)
		tid := idOf(stack.Label(schema.LabelTID), strconv.FormatInt(pid, 10)+"\x00"+stack.Label(schema.LabelThread))
		g := byID[[2]int64{pid, tid}]
		if g == nil {
			g = &group{pid: pid, tid: tid}
			byID[[2]int64{pid, tid}], groups = g, append(groups, g)
		}
		g.stacks, g.weight = append(g.stacks, stack), g.weight+value.Of(stack.Weight)
	}
	for _, g := range groups {
		slices.SortStableFunc(g.stacks, func(a, b *stacks.Stack) int { return cmp.Compare(value.Of(b.Weight), value.Of(a.Weight)) })
	}
	slices.SortStableFunc(groups, func(a, b *group) int { return cmp.Compare(b.weight, a.weight) })
	return groups
}

// layout turns stacks into samples and markers.
type layout struct {
	set *stacks.Set
	*scale
	*kinds
}

func (l *layout) thread(g *group) *firefox.Thread {
	first := g.stacks[0]
	t := &firefox.Thread{Name: cmp.Or(first.Label(schema.LabelThread), first.Process), Process: first.Process, PID: g.pid, TID: g.tid}
	from, to := l.set.Filtered.From, cmp.Or(l.set.Filtered.To, 1<<62)
	var brief []firefox.Sample // these have only the time of their step
	for _, stack := range g.stacks {
		top := firefox.NoStack
		pushed := func() int {
			if top == firefox.NoStack {
				top = l.push(t, stack)
			}
			return top
		}
		if !l.set.HasTimeline() {
			for range l.take(l.amountOf(stack.Weight)) {
				t.Samples = append(t.Samples, firefox.Sample{Stack: pushed(), Time: time.Duration(len(t.Samples)) * l.interval()})
			}
			continue
		}
		for _, m := range stack.Moments {
			count := l.take(l.amountAt(stack, m, from, to))
			if m.Length == 0 {
				for range count {
					brief = append(brief, firefox.Sample{Stack: pushed(), Time: m.Start, CPU: l.cpuTime(stack)})
				}
				continue
			}
			start, end := max(m.Start, from), min(m.End(), to)
			for i := range count {
				t.Samples = append(t.Samples, firefox.Sample{Stack: pushed(), Time: start + (end-start)/time.Duration(count)*time.Duration(i)})
			}
			t.Waits = append(t.Waits, waitOf(stack, start, end, pushed()))
		}
	}
	spread(brief, l.set.TimeStep)
	t.Samples = append(t.Samples, brief...)
	slices.SortStableFunc(t.Samples, byTime)
	slices.SortStableFunc(t.Waits, func(a, b firefox.Wait) int { return cmp.Compare(a.Start, b.Start) })
	return t
}

func byTime(a, b firefox.Sample) int { return cmp.Compare(a.Time, b.Time) }

// spread spaces the samples of each step evenly within it.
func spread(samples []firefox.Sample, step time.Duration) {
	slices.SortStableFunc(samples, byTime)
	for len(samples) > 0 {
		count := 1
		for count < len(samples) && samples[count].Time == samples[0].Time {
			count++
		}
		for i := range count {
			samples[i].Time += step / time.Duration(count) * time.Duration(i)
		}
		samples = samples[count:]
	}
}

// push returns a stack's number in a thread. A waker's frames are left out, since they would count as the waiter's.
func (l *layout) push(t *firefox.Thread, stack *stacks.Stack) int {
	top := firefox.NoStack
	for _, frame := range slices.Backward(stack.Frames) {
		top = t.Push(top, l.frameOf(frame.Function))
	}
	if stack.State != "" {
		top = t.Push(top, firefox.Frame{Name: "[" + stack.State + "]", Category: waiting})
	}
	return top
}

func waitOf(stack *stacks.Stack, start, end time.Duration, top int) firefox.Wait {
	var details []string
	for _, label := range []string{schema.LabelModule, schema.LabelSyscall, schema.LabelLock, schema.LabelHolder, schema.LabelWaker} {
		if value := stack.Label(label); value != "" {
			details = append(details, label+" "+value)
		}
	}
	return firefox.Wait{
		Name: cmp.Or(stack.State, "lock"), Function: stack.Frames[stack.Leaf()].Name, Detail: strings.Join(details, ", "),
		Start: start, End: end, Stack: top, Category: waiting,
	}
}
