package event

import "time"

// LossCause is why a sample is missing.
type LossCause uint8

// The causes of loss.
const (
	// RingFull means that kprof did not read its ring buffer in time.
	RingFull LossCause = iota
	// RingFullOfEvents is the same for an event that kprof traces.
	RingFullOfEvents
	// RingHeld means that an NMI stopped another of kprof's programs while that one was writing to the ring.
	RingHeld
	// Overrun means that the tick came due while the sample before it was being taken.
	Overrun
	// Skipped means that the kernel did not run the sampling program, because BPF was already active on that CPU.
	Skipped
	// Late means that the clock's timer fired more than a period late.
	Late
	// LateOrSkipped is either of those two, on a kernel where they cannot be told apart.
	LateOrSkipped
	lossCauses
)

// Losses counts what happened and was not recorded.
type Losses struct {
	Samples       uint64 // the sum of ByCause
	ByCause       [lossCauses]uint64
	Waits         uint64 // of threads past the limit on how many are followed
	WaitTime      time.Duration
	ModuleChanges uint64
	// MissedEvents fired while one of kprof's programs was running on their CPU. That program may have fired them itself.
	MissedEvents uint64
	// These are causes that gave way in a full table, and stacks of causes and wakers that a full ring refused.
	EvictedCauses, UnsentCauses uint64
}

// AddSamples counts lost samples.
func (l *Losses) AddSamples(cause LossCause, count uint64) {
	l.Samples += count
	l.ByCause[cause] += count
}

// AddGrowth adds what was lost between two readings of a running count.
func (l *Losses) AddGrowth(before, after Losses) {
	for cause := range lossCauses {
		l.AddSamples(cause, after.ByCause[cause]-before.ByCause[cause])
	}
	l.Waits += after.Waits - before.Waits
	l.MissedEvents += after.MissedEvents - before.MissedEvents
	l.WaitTime += after.WaitTime - before.WaitTime
	l.EvictedCauses += after.EvictedCauses - before.EvictedCauses
	l.UnsentCauses += after.UnsentCauses - before.UnsentCauses
	l.ModuleChanges += after.ModuleChanges - before.ModuleChanges
}
