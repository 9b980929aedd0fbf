package export

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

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
	// Pyroscope allows 30 labels. This limit leaves room for the samples' labels and those that Pyroscope adds.
	maxFixedLabels = 14
	maxLabelValue  = 1024
)

// UsualLabels are the labels of samples that are pushed by default.
var UsualLabels = []string{
	schema.LabelModule, schema.LabelModuleKind, schema.LabelSubsystem, schema.LabelComm,
	schema.LabelSystemdUnit, schema.LabelContainer, schema.LabelPodUID, schema.LabelState,
}

// Each set of labels becomes a series in the receiver, so pid and tid are never pushed.
var pushableLabels = append(slices.Clone(UsualLabels), schema.LabelThread, schema.LabelCgroup)

// Labels chooses what pushed samples carry.
type Labels struct {
	Fixed     map[string]string // alike for all samples
	OfSamples []string
}

// ParseLabels reads NAME=VALUE pairs, and checks the names of the samples' labels to keep.
func ParseLabels(host string, pairs, ofSamples []string) (Labels, error) {
	l := Labels{Fixed: map[string]string{LabelService: "kprof", LabelHost: host}, OfSamples: ofSamples}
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
		case slices.Contains(pushableLabels, name) || name == schema.LabelPID || name == schema.LabelTID:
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
	return l, nil
}

// Reduce returns a profile whose samples have only the chosen labels, and are added up where that makes them equal.
func (l Labels) Reduce(p *profile.Profile) *profile.Profile {
	samples := make([]*profile.Sample, len(p.Sample))
	for i, sample := range p.Sample {
		kept := map[string][]string{}
		for _, name := range l.OfSamples {
			if values := sample.Label[name]; len(values) > 0 {
				kept[name] = []string{steadyValue(name, values[0])}
			}
		}
		samples[i] = &profile.Sample{Location: sample.Location, Value: sample.Value, Label: kept}
	}
	return withSamples(p, samples)
}

func steadyValue(name, value string) string {
	// The kernel numbers its threads, as in kworker/u8:3 and ksoftirqd/12, and each would be a series.
	if family, rest, ok := strings.Cut(value, "/"); ok && family != "" && (name == schema.LabelComm || name == schema.LabelThread) {
		if rest = strings.TrimPrefix(rest, "u"); rest != "" && rest[0] >= '0' && rest[0] <= '9' {
			return family
		}
	}
	if len(value) > maxLabelValue {
		for value = value[:maxLabelValue]; !utf8.ValidString(value); {
			value = value[:len(value)-1]
		}
	}
	return value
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
