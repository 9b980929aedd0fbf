package pprofout

import (
	"time"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/schema"
)

// labelSets lets samples with equal labels share their maps, which would otherwise be most of a profile's memory.
type labelSets struct {
	first map[labelKey]*profile.Sample
	// A number that is zero and has no unit would vanish on reading.
	units map[string][]string
}

type labelKey struct {
	Task
	schema.Charge
	labels schema.Labels
	time   time.Duration
}

func newLabelSets(hasTimes bool) labelSets {
	sets := labelSets{map[labelKey]*profile.Sample{}, map[string][]string{schema.LabelPID: {"id"}, schema.LabelTID: {"id"}}}
	if hasTimes {
		sets.units[schema.LabelTime] = []string{"nanoseconds"}
	}
	return sets
}

func (sets labelSets) apply(sample *profile.Sample, key labelKey) {
	if first := sets.first[key]; first != nil {
		sample.Label, sample.NumLabel, sample.NumUnit = first.Label, first.NumLabel, first.NumUnit
		return
	}
	sets.first[key] = sample

	sample.NumLabel = map[string][]int64{schema.LabelPID: {int64(key.PID)}, schema.LabelTID: {int64(key.TID)}}
	sample.NumUnit = sets.units
	if sets.units[schema.LabelTime] != nil {
		sample.NumLabel[schema.LabelTime] = []int64{int64(key.time)}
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
