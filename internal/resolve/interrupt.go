package resolve

import (
	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/schema"
)

// Interruption says which of a sample's kernel frames are an interrupt's. Where addresses are hidden, it goes by the stream's hints.
func (r *Resolver) Interruption(sample *event.Sample) schema.Interruption {
	if r.kernel.table != nil {
		return schema.InterruptionOf(r.kernel.stack(sample))
	}
	switch {
	case sample.Context != nil && sample.Context.Softirq != "":
		return schema.Interruption{Context: schema.ContextSoftirq, Frames: 1}
	case sample.InInterrupt || sample.Idle:
		return schema.Interruption{Context: schema.ContextHardirq, Frames: 1}
	}
	return schema.Interruption{}
}

// InterruptFrames returns the stack of the interrupt that a sample was taken in, without what it stopped.
// It returns nil if the sample is of the thread's own doing.
func (r *Resolver) InterruptFrames(sample *event.Sample) (locations []*Location) {
	count := r.Interruption(sample).Frames
	frames := r.kernel.stack(sample)
	// If the stack was cut before the interrupt's entry, the hint still holds.
	if count == 0 && sample.InInterrupt && (sample.Context == nil || sample.Context.Softirq == "") {
		count = len(frames)
	}
	for _, frame := range frames[:min(count, len(frames))] {
		locations = append(locations, frame.Location)
	}
	return locations
}
