package schema

// Context is what the kernel was doing at a sample, as far as its stack does not say.
type Context struct {
	Kthread bool
	// Unknown says that the stack is too short, or has too few names, to show whether it is an interrupt's.
	Unknown bool
	// Each of these is a name, or "".
	Syscall, Softirq, Workqueue string
}

// ContextLabels gives LabelContext and the labels that go with its value, for a stack whose leaf comes first.
// context is nil where the kernel did not say.
func ContextLabels[F Frame](frames []F, context *Context) Labels {
	in := func(context string) Labels { return Labels("").With(LabelContext, context) }
	switch leaf := frames[0].Code(); {
	case !leaf.inKernel():
		return in(ContextUser)
	case leaf.Module == ModuleGuest && leaf.Kind == KindGuest:
		return in(ContextGuest)
	}
	interruption := InterruptionOf(frames)
	var labels Labels
	switch {
	case context == nil && interruption.Context == "" && frames[len(frames)-1].Code().Module == ModuleUser:
		return in(ContextTask)
	case context == nil, context.Unknown:
		return in(interruption.Context)
	case interruption.Context == ContextSoftirq, interruption.Context == "" && context.Softirq != "":
		labels = in(ContextSoftirq).With(LabelSoftirq, context.Softirq)
	case interruption.Context != "":
		labels = in(interruption.Context)
	case context.Kthread:
		labels = in(ContextKthread)
	default:
		labels = in(ContextTask).With(LabelSyscall, context.Syscall)
	}
	if interruption.Frames > 0 {
		return labels
	}
	return labels.With(LabelWorkqueue, context.Workqueue)
}
