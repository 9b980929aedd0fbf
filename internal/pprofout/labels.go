package pprofout

import (
	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/schema"
)

// labelSets lets samples with equal labels share their maps, which would otherwise be most of a profile's memory.
type labelSets struct {
	first map[labelKey]*profile.Sample
	// units has those of the numeric labels. A number that is zero and has no unit would vanish on reading.
	units map[string][]string
}

type labelKey struct {
	Task
	schema.Charge
	labels     schema.Labels
	waitLength int64
	// otherPID is the waker's or the holder's, under the label otherLabel unless that is empty.
	otherLabel string
	otherPID   int64
}

func newLabelSets() labelSets {
	return labelSets{map[labelKey]*profile.Sample{}, map[string][]string{
		schema.LabelPID: {"id"}, schema.LabelTID: {"id"}, schema.LabelWakerPID: {"id"}, schema.LabelHolderPID: {"id"}, schema.LabelCPU: {"id"},
		schema.LabelTime: {"nanoseconds"}, schema.LabelWaitLength: {"nanoseconds"}, schema.LabelWaitStart: {"nanoseconds"},
	}}
}

// labelsOf takes the module and the context from the row's own frames, never from a cause's or a waker's.
func labelsOf(row *Row, charged Task) labelKey {
	key := labelKey{charged, schema.ChargeOf(row.Frames, row.Waiting), row.Labels + schema.ContextLabels(row.Frames, row.Context), row.WaitLength, "", 0}
	if row.Cause != nil {
		key.labels = key.labels.With(schema.LabelCause, row.Cause.Kind)
	}
	other, name, pid := row.Waker, schema.LabelWaker, schema.LabelWakerPID
	if other != nil && other.IsHolder {
		name, pid = schema.LabelHolder, schema.LabelHolderPID
	}
	if other != nil && other.IsInterrupt {
		key.labels = key.labels.With(name, schema.WakerInterrupt)
	} else if other != nil {
		key.labels, key.otherLabel, key.otherPID = key.labels.With(name, other.Thread), pid, int64(other.PID)
	}
	return key
}

func (sets labelSets) apply(sample *profile.Sample, key labelKey) {
	if first := sets.first[key]; first != nil {
		sample.Label, sample.NumLabel, sample.NumUnit = first.Label, first.NumLabel, first.NumUnit
		return
	}
	sets.first[key] = sample

	sample.NumLabel = map[string][]int64{schema.LabelPID: {int64(key.PID)}, schema.LabelTID: {int64(key.TID)}}
	sample.NumUnit = sets.units
	if key.waitLength != 0 {
		sample.NumLabel[schema.LabelWaitLength] = []int64{key.waitLength}
	}
	if key.otherLabel != "" {
		sample.NumLabel[key.otherLabel] = []int64{key.otherPID}
	}
	sample.Label = map[string][]string{}
	set := func(label, value string) {
		if value != "" {
			sample.Label[label] = []string{text.Printable(value)}
		}
	}
	set(schema.LabelModule, key.Module)
	set(schema.LabelModuleKind, key.Kind)
	set(schema.LabelSubsystem, key.Subsystem)
	set(schema.LabelComm, key.Comm)
	set(schema.LabelThread, key.Thread)
	for label, value := range (key.Cgroup + key.labels).All() {
		set(label, value)
	}
}
