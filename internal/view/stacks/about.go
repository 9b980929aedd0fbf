package stacks

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/schema"
)

// Profiles of a whole fleet must not make a header of any length.
const maxFactValues = 8

// Facts returns the distinct values that the profiles' comments give for a key.
func (a *About) Facts(key string) []string { return a.facts[key] }

// Fact returns those values as one string.
func (a *About) Fact(key string) string { return strings.Join(a.facts[key], ", ") }

func (a *About) add(p *profile.Profile, facts []schema.Fact, hasWaits bool) {
	a.Profiles++
	duration := time.Duration(max(p.DurationNanos, 0))
	a.Duration += duration
	a.untimed = a.untimed || duration == 0 && len(p.Sample) > 0
	if hasWaits {
		a.HasOffCPU = true
		a.OffCPUProfiles++
		a.OffCPUDuration += duration
	}
	if p.TimeNanos != 0 {
		start := time.Unix(0, p.TimeNanos)
		if a.Start.IsZero() || start.Before(a.Start) {
			a.Start = start
		}
		if end := start.Add(duration); end.After(a.End) {
			a.End = end
		}
	}
	if p.PeriodType != nil && p.PeriodType.Unit == a.Event.Unit {
		a.Period = max(a.Period, p.Period)
	}
	a.addWarnings(facts)
	for _, fact := range facts {
		if fact.Key == schema.KeyWarning || fact.Key == schema.KeyLostSamples || fact.Key == schema.KeyLostOffCPU {
			continue
		}
		values, value := a.facts[fact.Key], clean(fact.Value)
		if len(values) < maxFactValues && !slices.Contains(values, value) {
			a.facts[fact.Key] = append(values, value)
		}
	}
}

// WaitsInPart reports whether some of the profiles were recorded with waits and some without.
func (a *About) WaitsInPart() bool { return a.HasOffCPU && a.OffCPUProfiles < a.Profiles }

// Seconds is for how long a value was recorded. A rate of that value is divided by it.
func (a *About) Seconds(value Value) float64 {
	if value == OffCPU || value == Wall {
		return a.OffCPUDuration.Seconds()
	}
	return a.Duration.Seconds()
}

// Header lists where, when and how the profiles were recorded, as far as they say.
func (a *About) Header() []string {
	var parts []string
	add := func(format, value string) {
		if value != "" {
			parts = append(parts, fmt.Sprintf(format, value))
		}
	}
	add("%s", a.Fact(schema.KeyHost))
	add("Linux %s", a.Fact(schema.KeyKernel))
	add("%s", a.when())
	length := Measure{Unit: Nanoseconds}.Format(float64(a.Duration))
	switch frequency := a.Frequency(); {
	case a.Duration == 0:
		add("%s Hz", frequency)
	case frequency == "":
		add("%s", length)
	default:
		add("%s Hz", length+" at "+frequency)
	}
	if a.WaitsInPart() {
		parts = append(parts, fmt.Sprintf("off-CPU and wall time cover only %s (%s of %s profiles)",
			Measure{Unit: Nanoseconds}.Format(float64(a.OffCPUDuration)), Commas(int64(a.OffCPUProfiles)), Commas(int64(a.Profiles))))
	}
	add("module source: %s", a.Fact(schema.KeyModuleSource))
	return parts
}

// Frequency is the sampling rate in Hz, or "" if it is unknown.
func (a *About) Frequency() string {
	if len(a.facts[schema.KeyFrequency]) == 0 && a.Event.Name == schema.TypeCPU && a.Period > 0 {
		return strconv.FormatFloat(1e9/float64(a.Period), 'f', 0, 64)
	}
	return a.Fact(schema.KeyFrequency)
}

func (a *About) when() string {
	const zoned = time.DateTime + " MST"
	switch {
	case a.Start.IsZero():
		return ""
	case a.Profiles == 1:
		return a.Start.Format(zoned)
	}
	end := strings.TrimPrefix(a.End.Format(zoned), a.Start.Format(time.DateOnly+" "))
	return fmt.Sprintf("%s profiles from %s to %s", Commas(int64(a.Profiles)), a.Start.Format(time.DateTime), end)
}

// Headline says how much a set holds, such as "1.25 s of CPU time in 124 samples".
func (s *Set) Headline(value Value) string {
	measure := s.Measure(value)
	line := measure.Phrase(value.Of(s.Total))
	switch {
	case value == Wall:
		line += fmt.Sprintf(" (%s on CPU, %s waiting)", measure.Format(float64(Wall.Keep(s.Total).On)), measure.Format(float64(s.Total.Off)))
	case value == CPU && s.HasSamples && s.Event.Name != schema.TypeSamples:
		line += " in " + Commas(s.Total.Samples) + " samples"
	}
	if s.Module != "" {
		line += ", " + Percent(s.Share(value, s.Total)) + " of the profile"
	}
	return line
}
