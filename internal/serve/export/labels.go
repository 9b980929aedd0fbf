package export

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/schema"
)

// The labels that say where windows come from, unless the user gives others of these names.
const (
	LabelService = "service_name"
	LabelHost    = "host"
)

const (
	// Pyroscope allows 30 labels. This limit leaves room for those that it adds.
	maxLabels = 24
	// This limit leaves room for all of the reservedLabels.
	maxFixedLabels = 14
	maxLabelValue  = 1024
)

var chargeLabels = []string{
	schema.LabelModule, schema.LabelModuleKind, schema.LabelSubsystem, schema.LabelComm,
	schema.LabelSystemdUnit, schema.LabelContainer, schema.LabelPodUID, schema.LabelState,
}

// yieldingLabels give way, the last first, to a fixed label of the same name and to the limit on labels.
var yieldingLabels = []string{
	schema.LabelContext, schema.LabelCause, schema.LabelWorkqueue, schema.LabelSyscall, schema.LabelSoftirq, schema.LabelWaker,
}

// eventLabels are on the samples of one event each. They give way as the yieldingLabels do, but sample by sample,
// so they take no room from other events.
var eventLabels = []string{schema.LabelLock, schema.LabelLockKind, schema.LabelLockState, schema.LabelHolder, schema.LabelSlab}

// UsualLabels are the labels of samples that are pushed by default.
var UsualLabels = slices.Concat(chargeLabels, yieldingLabels, eventLabels)

// reservedLabels are pushed whenever they are chosen, and no fixed label may take their names.
var reservedLabels = append(slices.Clone(chargeLabels), schema.LabelThread, schema.LabelCgroup)

// Each set of labels becomes a series in the receiver, so numbers such as pid, time and wait_length never become labels there.
var pushableLabels = slices.Concat(reservedLabels, yieldingLabels, eventLabels)

// Labels chooses what pushed samples carry.
type Labels struct {
	Fixed     map[string]string // alike for all samples
	OfSamples []string
	LeftOut   []string // the chosen labels of samples for which there is no room
	seen      *seenValues
}

// ParseLabels reads NAME=VALUE pairs, and checks the names of the samples' labels to keep.
func ParseLabels(host string, pairs, ofSamples []string) (Labels, error) {
	l := Labels{Fixed: map[string]string{LabelService: "kprof", LabelHost: host}, seen: &seenValues{}}
	for _, name := range ofSamples {
		if !slices.Contains(pushableLabels, name) {
			return l, fmt.Errorf("--push-labels: %q is not one of %s", name, strings.Join(pushableLabels, ", "))
		}
	}
	// Some characters are refused because Pyroscope's syntax for a series has no way to escape them.
	validName, validService := regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9_]{0,127}$`), regexp.MustCompile(`^[\w./-]+$`)
	const reserved = `{},="`
	l.Fixed[LabelHost] = strings.Map(func(r rune) rune {
		if strings.ContainsRune(reserved, r) {
			return '_'
		}
		return r
	}, text.Printable(host))
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		switch {
		case !validName.MatchString(name) || strings.TrimSpace(value) == "":
			return l, fmt.Errorf("--label %q: write NAME=VALUE, with a name of letters, digits and _, such as env=prod", pair)
		case slices.Contains(reservedLabels, name) || name == schema.LabelPID || name == schema.LabelTID:
			return l, fmt.Errorf("--label %s: kprof sets that label on each sample; choose another name", name)
		case len(value) > maxLabelValue || strings.ContainsAny(value, reserved) || text.Printable(value) != value:
			return l, fmt.Errorf("--label %s: give a value of at most %d bytes of plain text, with none of %s", name, maxLabelValue, reserved)
		case name == LabelService && !validService.MatchString(value):
			return l, fmt.Errorf("--label %s: give a value of letters, digits and _ . / -", name)
		}
		l.Fixed[name] = value
	}
	if len(l.Fixed) > maxFixedLabels {
		return l, fmt.Errorf("--label: give at most %d labels besides %s and %s", maxFixedLabels-2, LabelService, LabelHost)
	}
	l.choose(ofSamples)
	return l, nil
}

// choose keeps those of the wanted labels of samples that fit beside the fixed ones.
func (l *Labels) choose(wanted []string) {
	for _, name := range pushableLabels {
		_, taken := l.Fixed[name]
		switch {
		case taken || !slices.Contains(wanted, name):
		case len(l.Fixed)+len(l.OfSamples) < maxLabels || slices.Contains(eventLabels, name):
			l.OfSamples = append(l.OfSamples, name)
		default:
			l.LeftOut = append(l.LeftOut, name)
		}
	}
}

// reduce returns a profile whose samples have only the chosen labels and those numeric ones, and no stack that is too deep.
// Samples are added up where that makes them equal.
func (l Labels) reduce(p *profile.Profile, numbers ...string) *profile.Profile {
	samples, root := make([]*profile.Sample, len(p.Sample)), truncatedRoot()
	for i, sample := range p.Sample {
		kept := map[string][]string{}
		for _, name := range l.OfSamples {
			if values := sample.Label[name]; len(values) > 0 && len(l.Fixed)+len(kept) < maxLabels {
				kept[name] = []string{l.seen.bound(name, steadyValue(name, values[0]))}
			}
		}
		samples[i] = &profile.Sample{Location: truncate(sample.Location, maxDepth, root), Value: sample.Value, Label: kept}
		for _, name := range numbers {
			if values := sample.NumLabel[name]; len(values) > 0 {
				if samples[i].NumLabel == nil {
					samples[i].NumLabel = map[string][]int64{}
				}
				samples[i].NumLabel[name] = values
			}
		}
	}
	return withSamples(p, samples)
}

// withSamples returns a profile like p, with those samples and what they refer to. It shares nothing with p.
func withSamples(p *profile.Profile, samples []*profile.Sample) *profile.Profile {
	// Compact copies everything except the sample and period types, so those are copied here.
	var types []*profile.ValueType
	for _, sampleType := range p.SampleType {
		types = append(types, new(*sampleType))
	}
	return (&profile.Profile{
		SampleType: types, DefaultSampleType: p.DefaultSampleType, PeriodType: new(*p.PeriodType), Period: p.Period,
		TimeNanos: p.TimeNanos, DurationNanos: p.DurationNanos, Mapping: p.Mapping, Sample: samples,
	}).Compact()
}
