package stacks

import (
	"strings"

	"github.com/kprof/kprof/internal/schema"
)

// contextOf works out the context of a stack that has no such label. It returns Unknown unless the frames leave no doubt.
func contextOf(frames []*Frame) string {
	switch frames[0].Module {
	case schema.ModuleUser:
		return schema.ContextUser
	case schema.ModuleGuest:
		return schema.ContextGuest
	}
	if context := schema.InterruptionOf(frames).Context; context != "" {
		return context
	}
	for i, frame := range frames {
		switch {
		case frame.isUser() && i > 0 && frames[i-1].isUnnamed():
			return Unknown // the way into the kernel may have been an interrupt
		case frame.isUser() || frame.Name == "do_syscall_64" || frame.Name == "el0_svc":
			return schema.ContextTask
		case frame.Name == "kthread":
			return schema.ContextKthread
		case !frame.InKernel():
			return Unknown
		}
	}
	return Unknown
}

// isUnnamed recognizes what stands for a kernel function's name, such as [unknown], [xfs]+0x10 or an address.
func (f *Frame) isUnnamed() bool {
	return strings.HasPrefix(f.Name, "[") || strings.HasPrefix(f.Name, "0x") || strings.Contains(f.Name, "+0x")
}

// Contexts splits the set's weight by context.
func (s *Set) Contexts() map[string]Weight {
	weights := map[string]Weight{}
	for _, stack := range s.Stacks {
		context := stack.Label(schema.LabelContext)
		weight := weights[context]
		weight.Add(stack.Weight)
		weights[context] = weight
	}
	return weights
}

// OnlyInterrupted reports whether the stack's process did not ask for its work, but happened to be running
// when an interrupt came. It is false for a softirq that a task ran itself, on leaving its own call.
func (s *Stack) OnlyInterrupted() bool {
	asked := s.Frames[s.leaf:]
	for i, frame := range s.Frames {
		if frame.IsHandOver() {
			asked = s.Frames[i+1:]
		}
	}
	switch found := schema.InterruptionOf(asked); {
	case found.Context == schema.ContextSoftirq:
		return found.Frames > 0
	case found.Context != "":
		return true
	case s.Label(schema.LabelCause) != "":
		return false
	}
	// The label is right even where the frames do not reach the interrupt's entry.
	context := s.Label(schema.LabelContext)
	return context == schema.ContextSoftirq || context == schema.ContextHardirq || context == schema.ContextNMI
}
