package sampler

import (
	"errors"
	"fmt"
	"io"

	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/base/deadline"
	"github.com/kprof/kprof/internal/sampler/event"
)

// How much of a waiting thread's stack is read. The read ends early where the stack does.
const waitingStackSize = 128 << 10

func (s *Sampler) startWaits() error {
	if s.settings.HasSchedExit {
		if err := s.attach("sched_exit_tp", bpfProgAfterSwitch); err != nil {
			return err
		}
	}
	switches, err := link.AttachTracing(link.TracingOptions{Program: s.objects.Programs[bpfProgOnSwitch]})
	if err != nil {
		return fmt.Errorf("attach to the tracepoint sched_switch: %w", err)
	}
	s.links = append(s.links, switches)
	if s.sweeper, err = link.AttachIter(link.IterOptions{Program: s.objects.Programs[bpfProgSweepWaits]}); err != nil {
		return fmt.Errorf("attach the task iterator: %w", err)
	}
	s.links = append(s.links, s.sweeper)
	return nil
}

// SweepWaits queues a WaitTime for each wait that is going on, and a Sample for each that has had none.
// The first sweep finds the threads that were already waiting.
func (s *Sampler) SweepWaits() {
	if s.sweeper == nil {
		return
	}
	var output []byte
	tasks, err := s.sweeper.Open()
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

func (s *Sampler) readWaitingStack(sample *event.Sample) {
	if !s.stillWaits(sample.Wait) {
		return
	}
	if s.waitingStack == nil {
		s.waitingStack = make([]byte, waitingStackSize)
	}
	buffer, tid, base := s.waitingStack, int(sample.TID), uintptr(sample.Stack.Base)
	size, err := deadline.Run(&s.guard, deadline.Subject{Process: sample.PID}, func() (int, error) {
		return unix.ProcessVMReadv(tid, []unix.Iovec{{Base: &buffer[0], Len: waitingStackSize}}, []unix.RemoteIovec{{Base: base, Len: waitingStackSize}}, 0)
	})
	if errors.Is(err, deadline.ErrStuck) {
		s.waitingStack = nil // the kernel may yet write to it
	}
	// If the thread has run since, the bytes are of another stack than the registers.
	if err == nil && s.stillWaits(sample.Wait) {
		sample.Stack.Bytes = buffer[:size]
	}
}

func (s *Sampler) stillWaits(wait event.Wait) bool {
	var waiter bpfWaiter
	return s.objects.Maps[bpfMapWaiters].Lookup(wait.Waiter, &waiter) == nil && waiter.Since == wait.Since
}
