package pprofout

import (
	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/schema"
)

// labelSets lets samples with equal labels share their maps, which would otherwise be most of a profile's memory.
type labelSets map[labelKey]*profile.Sample

type labelKey struct {
	Task
	charge
}

// A zero with no unit would vanish on reading.
var numberUnits = map[string][]string{schema.LabelPID: {"id"}, schema.LabelTID: {"id"}}

func (sets labelSets) apply(sample *profile.Sample, task Task, c charge) {
	key := labelKey{task, c}
	if first := sets[key]; first != nil {
		sample.Label, sample.NumLabel, sample.NumUnit = first.Label, first.NumLabel, first.NumUnit
		return
	}
	sets[key] = sample

	sample.NumLabel = map[string][]int64{schema.LabelPID: {int64(task.PID)}, schema.LabelTID: {int64(task.TID)}}
	sample.NumUnit = numberUnits
	sample.Label = map[string][]string{}
	set := func(label, value string) {
		if value != "" {
			sample.Label[label] = []string{text.Printable(value)}
		}
	}
	set(schema.LabelModule, c.module)
	set(schema.LabelModuleKind, c.kind)
	set(schema.LabelSubsystem, c.subsystem)
	set(schema.LabelComm, task.Comm)
	set(schema.LabelThread, task.Thread)
	set(schema.LabelState, task.State)
	if group := task.Cgroup; group != nil && group.Path != "/" {
		set(schema.LabelCgroup, group.Path)
		set(schema.LabelSystemdUnit, group.SystemdUnit)
		set(schema.LabelContainer, group.Container)
		set(schema.LabelPodUID, group.PodUID)
	}
}
