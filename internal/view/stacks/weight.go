package stacks

import "slices"

// Weight is what was measured in a stack. Read it through a Value, whose methods work for every event.
type Weight struct {
	Samples  int64 // of On
	On       int64 // CPU time, or the perf event that took its place
	Off      int64 // nanoseconds spent off the CPU
	Runnable int64 // the part of Off that was spent waiting for a CPU; the rest was spent blocked
	Waits    int64 // how many waits began
	// CPUOnly is the part of Samples and On that comes from profiles recorded without waits. Wall time leaves it out.
	CPUOnly struct{ Samples, On int64 }
	// A stack has at most one other event, which costs no allocation. Only sums have more, and that slice is never changed in place.
	other eventWeight
	more  *[]eventWeight
}

// eventWeight is the weight of an event that is neither On nor Off.
type eventWeight struct {
	event                  Value
	samples, amount, count int64
	spinning               int64 // the part of a lock's amount that was spent on a CPU
}

func (e *eventWeight) add(other eventWeight) {
	e.event = other.event
	e.samples += other.samples
	e.amount += other.amount
	e.count += other.count
	e.spinning += other.spinning
}

// Add adds another weight to this one.
func (w *Weight) Add(other Weight) {
	w.Samples += other.Samples
	w.On += other.On
	w.Off += other.Off
	w.Runnable += other.Runnable
	w.Waits += other.Waits
	w.CPUOnly.Samples += other.CPUOnly.Samples
	w.CPUOnly.On += other.CPUOnly.On
	if other.other.event != "" {
		w.addEvent(other.other)
	}
	for _, event := range other.rest() {
		w.addEvent(event)
	}
}

func (w *Weight) addEvent(event eventWeight) {
	if w.other.event == "" || w.other.event == event.event {
		w.other.add(event)
		return
	}
	more := slices.Clone(w.rest())
	at := slices.IndexFunc(more, func(known eventWeight) bool { return known.event == event.event })
	if at < 0 {
		at, more = len(more), append(more, eventWeight{})
	}
	more[at].add(event)
	w.more = &more
}

func (w *Weight) rest() []eventWeight {
	if w.more == nil {
		return nil
	}
	return *w.more
}

func (w *Weight) event(event Value) eventWeight {
	if w.other.event == event {
		return w.other
	}
	for _, known := range w.rest() {
		if known.event == event {
			return known
		}
	}
	return eventWeight{}
}

// Spinning is the part of the waiting for locks that was spent on a CPU. The rest was spent asleep.
func (w Weight) Spinning() int64 { return w.event(Locks).spinning }
