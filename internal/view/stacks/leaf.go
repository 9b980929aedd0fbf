package stacks

import (
	"strings"

	"github.com/kprof/kprof/internal/schema"
)

// Leaf is the index of the frame that a stack's self time goes to. Every wait ends in the scheduler, so for a wait
// that is the frame which called the scheduler, or the one that was preempted.
func (s *Stack) Leaf() int { return s.leaf }

// findEnds sets the leaf and the running frames of a new stack.
func (s *Stack) findEnds() {
	s.Running = schema.Running(s.Frames)
	if s.State != "" {
		s.leaf = schedulerCaller(s.Frames)
	}
	if s.State == schema.StateRunnable {
		// The interrupt is over, and it is the interrupted code that waits.
		s.leaf += preempted(s.Frames[s.leaf:])
		s.Running = s.leaf + schema.Running(s.Frames[s.leaf:])
	}
}

func schedulerCaller(frames []*Frame) (caller int) {
	for i, frame := range frames[:len(frames)-1] {
		if frame.InKernel() && schema.IsScheduler(frame.Name) {
			caller = i + 1
		} else if !frame.Inlined {
			break
		}
	}
	return caller
}

// preempted returns the index of the frame that lost its CPU, given the frames from the scheduler's caller on.
// It passes over the way back from an interrupt, a fault or a system call.
func preempted(frames []*Frame) (index int) {
	var toUser, leavingException bool
	for i, frame := range frames[:len(frames)-1] {
		if !frame.InKernel() {
			break
		}
		toUser = toUser || returnsToUser(frame.Name) || i == 0 && frame.Name == "do_syscall_64"
		leavingException = leavingException || strings.Contains(frame.Name, "irqentry_exit")
		if toUser || leavingException || schema.InterruptionOf(frames[i:i+1]).Context == schema.ContextHardirq {
			index = i + 1
		}
		// On x86 the outermost frame of every exception is an assembly stub.
		leavingException = leavingException && !strings.HasPrefix(frame.Name, "asm_") && !strings.HasPrefix(frame.Name, "fred_entry")
	}
	return index
}

func returnsToUser(function string) bool {
	return strings.Contains(function, "exit_to_user_mode") || function == "do_notify_resume"
}
