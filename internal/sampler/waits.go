package sampler

import (
	"io"
	"slices"

	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/schema"
)

const (
	// MaxWaiters is how many threads can be followed off the CPU.
	MaxWaiters = 32 << 10
	// How much of a waiting thread's stack is read. The read ends early where the stack does.
	waitingStackSize = 128 << 10
)

// waitSource samples threads as they leave the CPU, and times their waits.
// For locks alone, it follows only the waits that may be for a lock with no tracepoint.
func waitSource(config *Config, kernel *kernelSetup) *source {
	if !config.OffCPU && !config.Has(Locks) {
		return nil
	}
	samples := &event.Source{Values: []schema.ValueType{schema.OffCPU, schema.Waits}, AtTracepoint: true, Waiting: true}
	programs := []string{bpfProgOnSwitch, bpfProgSweepWaits}
	if kernel.settings.HasSchedExit {
		// This program finishes what on_switch begins, so it must be attached first.
		programs = slices.Insert(programs, 0, bpfProgAfterSwitch)
	}
	state := func(name string) schema.Labels { return schema.Labels("").With(schema.LabelState, name) }
	states := [...]schema.Labels{
		bpfWaitStateWAIT_SLEEPING:        state(schema.StateSleeping),
		bpfWaitStateWAIT_UNINTERRUPTIBLE: state(schema.StateUninterruptible),
		bpfWaitStateWAIT_RUNNABLE:        state(schema.StateRunnable),
	}
	sample := newSampleDecoder(samples, kernel)
	s := &source{
		programs: programsNamed(programs...),
		maps:     map[string]uint32{bpfMapWaiters: MaxWaiters, bpfMapScratches: uint32(bpfScratchSlotSLOT_SWEEP) + 1},
		decoders: map[bpfRecordKind]decoder{
			bpfRecordKindRECORD_WAIT_STACK: func(record []byte, handler event.Handler) {
				header := sample.decode(record)
				sample.Span, sample.Labels = event.Span{Owner: header.Waiter, Since: header.Value}, states[header.WaitState]
				sample.Preempted = header.WaitState == uint8(bpfWaitStateWAIT_RUNNABLE)
				if config.OffCPU {
					handler.Sample(&sample.Sample)
				}
				kernel.locks.offer(&sample.Sample, header, handler)
			},
			bpfRecordKindRECORD_WAIT_TIME: func(record []byte, handler event.Handler) {
				wait := view[bpfWaitTime](record)
				interval := event.Interval{
					Span: event.Span{Owner: wait.Waiter, Since: wait.Since},
					From: wait.Since + wait.Overhead, Until: wait.Time, Weight: wait.Weight, Ended: wait.Ended,
				}
				if config.OffCPU {
					handler.Interval(interval)
				}
				kernel.locks.offerEnd(interval, handler)
			},
		},
	}
	if config.OffCPU {
		s.samples = []*event.Source{samples}
	}
	return s
}

// sweepWaits queues an Interval for each wait that is going on, and a Sample for each that has had none.
// The first sweep finds the threads that were already waiting.
func (s *Sampler) sweepWaits(sweeper *link.Iter) {
	var output []byte
	tasks, err := sweeper.Open()
	if err == nil {
		defer tasks.Close()
		output, err = io.ReadAll(tasks)
	}
	if err != nil {
		s.config.Warn("waits that were still going on are missing: %v", err)
	}
	for len(output) >= 8 && native.Uint64(output) <= uint64(len(output)-8) {
		size := native.Uint64(output)
		s.queue.addRecord(output[8:][:size])
		output = output[8+size:]
	}
}

// ReadStack returns the stack bytes of a sample whose thread was not running, or nil if the thread has run since.
// It can hang on that process, and may be called from any goroutine.
func (s *Sampler) ReadStack(sample *event.Sample) []byte {
	if !s.stillWaits(sample.Span) {
		return nil
	}
	buffer, _ := s.stackBuffers.Get().(*[waitingStackSize]byte)
	if buffer == nil {
		buffer = new([waitingStackSize]byte)
	}
	defer s.stackBuffers.Put(buffer)
	local, remote := unix.Iovec{Base: &buffer[0], Len: waitingStackSize}, unix.RemoteIovec{Base: uintptr(sample.Stack.Base), Len: waitingStackSize}
	size, err := unix.ProcessVMReadv(int(sample.TID), []unix.Iovec{local}, []unix.RemoteIovec{remote}, 0)
	if err != nil || !s.stillWaits(sample.Span) {
		return nil
	}
	return slices.Clone(buffer[:size])
}

func (s *Sampler) stillWaits(wait event.Span) bool {
	s.closing.RLock()
	defer s.closing.RUnlock()
	if wait.Owner&tracedOwner != 0 {
		return s.stillWaitsForLock(wait.Owner&^tracedOwner, wait.Since)
	}
	var waiter bpfWaiter
	return s.objects.Maps[bpfMapWaiters].Lookup(wait.Owner&^fromStackOwner, &waiter) == nil && waiter.Since == wait.Since
}
