package stacks

import (
	"cmp"
	"slices"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/schema"
)

// None names the row of the stacks that lack the label of a grouping.
const None = "[none]"

// kworker names a kernel worker thread whose queue is not known.
const kworker = "kworker"

// keptLabels are the labels that a stack keeps in Labels.others. Each one splits stacks, and so costs memory.
var keptLabels = []string{
	schema.LabelContext, schema.LabelSyscall, schema.LabelSoftirq, schema.LabelWorkqueue, schema.LabelCause, schema.LabelWaker,
}

// Labels say who a stack is charged to, and in which circumstances it ran.
type Labels struct {
	Process   string // a kworker is named by its queue, as in kworker:writeback
	Module    string
	Subsystem string
	State     string // of a wait
	others    schema.Labels
}

// Label returns the value of the state or of one of the kept labels, or "".
func (l Labels) Label(name string) string {
	if name == schema.LabelState {
		return l.State
	}
	for label, value := range l.others.All() {
		if label == name {
			return value
		}
	}
	return ""
}

// InKworker reports whether a kworker ran the stack, whoever is charged for it.
func (l Labels) InKworker() bool {
	return l.Process == kworker || l.Label(schema.LabelWorkqueue) != ""
}

// labels reads a sample's labels, and fills in those that an older profile or another tool's lacks.
func (n *namer) labels(sample *profile.Sample, frames []*Frame, waiting bool) Labels {
	labels := Labels{
		Process:   processName(sample, frames, n.program),
		Module:    label(sample, schema.LabelModule),
		Subsystem: label(sample, schema.LabelSubsystem),
		State:     label(sample, schema.LabelState),
	}
	if waiting {
		labels.State = cmp.Or(labels.State, "waiting")
	}
	if labels.Module == "" {
		labels.Module = schema.ChargeOf(frames, waiting).Module
	}
	if labels.Subsystem == "" {
		labels.Subsystem = Unknown
		if labels.Module == schema.ModuleUser {
			labels.Subsystem = schema.ModuleUser
		}
	}
	for _, name := range keptLabels {
		value := label(sample, name)
		switch {
		case name == schema.LabelContext && value == "":
			value = contextOf(frames)
		case name == schema.LabelWaker && isKworker(value):
			value = kworker
		}
		labels.others = labels.others.With(name, value)
	}
	return labels
}

// processName replaces a kworker's number, which means nothing, with its queue.
func processName(sample *profile.Sample, frames []*Frame, program string) string {
	comm := cmp.Or(label(sample, schema.LabelComm), program)
	// A program may give itself a kworker's name, but a real one has no user code.
	if !isKworker(comm) || slices.ContainsFunc(frames, (*Frame).isUser) {
		return comm
	}
	// On a caused row the name is the cause's, while the queue is the worker's.
	if queue := label(sample, schema.LabelWorkqueue); queue != "" && label(sample, schema.LabelCause) == "" {
		return kworker + ":" + queue
	}
	return kworker
}

func isKworker(thread string) bool { return strings.HasPrefix(thread, kworker+"/") }

func label(sample *profile.Sample, key string) string {
	if values := sample.Label[key]; len(values) > 0 {
		return clean(values[0])
	}
	return ""
}

func numberLabel(sample *profile.Sample, key string) (number int64, ok bool) {
	if numbers := sample.NumLabel[key]; len(numbers) > 0 {
		return numbers[0], true
	}
	return 0, false
}
