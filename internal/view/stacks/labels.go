package stacks

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/schema"
)

// None names the row of the stacks that lack the label of a grouping.
const None = "[none]"

// kworker names a kernel worker thread whose queue is not known.
const kworker = "kworker"

// eventLabels are always kept, like ByLabels, since the tables of their events need them.
var eventLabels = []string{
	schema.LabelLock, schema.LabelLockKind, schema.LabelLockState, schema.LabelLockSource, schema.LabelHolder, schema.LabelSlab,
}

// Labels say who a stack is charged to, and in which circumstances it ran.
type Labels struct {
	Process   string // a kworker is named by its queue, as in kworker:writeback
	Module    string
	Subsystem string
	State     string // of a wait
	others    schema.Labels
}

// Label returns the value of a label that the Builder kept, or "". A number is in decimal.
// The label process is Process, and so is comm where that was not kept.
func (l Labels) Label(name string) string {
	switch name {
	case schema.LabelState:
		return l.State
	case schema.LabelModule:
		return l.Module
	case schema.LabelSubsystem:
		return l.Subsystem
	case string(ByProcess):
		return l.Process
	}
	for label, value := range l.others.All() {
		if label == name {
			return value
		}
	}
	if name == schema.LabelComm {
		return l.Process
	}
	return ""
}

// InKworker reports whether a kworker ran the stack, whoever is charged for it.
func (l Labels) InKworker() bool {
	return l.Process == kworker || l.Label(schema.LabelWorkqueue) != ""
}

// labels reads a sample's labels, and fills in those that an older profile or another tool's lacks.
func (n *namer) labels(sample *profile.Sample, own []*profile.Location, frames []*Frame, waiting bool) Labels {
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
	labels.others = n.otherLabels(sample, own, frames)
	return labels
}

// otherLabels returns the kept labels that have no field of their own, sorted by name.
func (n *namer) otherLabels(sample *profile.Sample, own []*profile.Location, frames []*Frame) schema.Labels {
	b := n.builder
	b.names = append(b.names[:0], schema.LabelContext)
	for name := range sample.Label {
		if b.keeps(name) {
			b.names = append(b.names, name)
		}
	}
	for name := range sample.NumLabel {
		if b.keeps(name) {
			b.names = append(b.names, name)
		}
	}
	if n.addresses != nil && len(own) > 0 {
		b.names = append(b.names, string(ByAddress))
	}
	slices.Sort(b.names)
	b.spelled = b.spelled[:0]
	for _, name := range slices.Compact(b.names) {
		value := label(sample, name)
		switch {
		case name == schema.LabelContext && value == "":
			value = contextOf(frames)
		case (name == schema.LabelWaker || name == schema.LabelHolder) && isKworker(value):
			value = kworker
		case name == string(ByAddress) && n.addresses != nil && len(own) > 0:
			value = n.address(own[0])
		case value == "":
			number, ok := numberLabel(sample, name)
			if !ok {
				continue
			}
			value = strconv.FormatInt(number, 10)
		}
		b.spelled = append(append(append(append(b.spelled, clean(name)...), 0), value...), 0)
	}
	labels, known := b.labels[string(b.spelled)]
	if !known {
		labels = schema.Labels(b.spelled)
		b.labels[string(labels)] = labels
		b.nameBytes += len(labels)
	}
	return labels
}

// keeps notes that a label occurs, and reports whether it goes into Labels.others.
func (b *Builder) keeps(name string) bool {
	keep, known := b.kept[name]
	if !known {
		hasField := name == schema.LabelModule || name == schema.LabelSubsystem || name == schema.LabelState
		keep = !hasField && (slices.Contains(ByLabels, By(name)) || slices.Contains(eventLabels, name) || b.Keep != nil && b.Keep(clean(name)))
		b.kept[name], b.set.labels[clean(name)] = keep, true
	}
	return keep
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
