package stacks

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/schema"
)

// maxMetadataValues bounds the values kept for one key, so that the profiles of a fleet still have a short header.
const maxMetadataValues = 8

// Metadata returns the distinct values that the profiles' comments give for a key, sorted and joined by commas.
func (a *About) Metadata(key string) string { return strings.Join(a.metadata[key], ", ") }

func (a *About) add(p *profile.Profile, notes *schema.Notes, hasSamples, hasWaits bool) {
	metadata := notes.Metadata
	a.Profiles++
	duration := time.Duration(max(p.DurationNanos, 0))
	a.Duration += duration
	a.untimed = a.untimed || duration == 0 && hasSamples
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
		if end := start.Add(notes.Extent(duration)); end.After(a.End) {
			a.End = end
		}
	}
	if p.PeriodType != nil && p.PeriodType.Unit == a.Event.Unit && p.PeriodType.Type != schema.LockWait.Type {
		a.Period = max(a.Period, p.Period)
	}
	a.addWarnings(metadata)
	a.Kworkers.add(metadata)
	for _, entry := range metadata {
		if entry.Key == schema.KeyWarning || entry.Key == schema.KeyNote || IsSummed(entry.Key) {
			continue
		}
		values, value := a.metadata[entry.Key], clean(entry.Value)
		if at, known := slices.BinarySearch(values, value); !known {
			values = slices.Insert(values, at, value)
			a.metadata[entry.Key] = values[:min(len(values), maxMetadataValues)]
		}
	}
}

// IsSummed reports whether the values of a comment's key add up over profiles.
func IsSummed(key string) bool {
	return key == schema.KeyLostSamples || key == schema.KeyLostOffCPU || key == schema.KeyWorkerTime || key == schema.KeyCausedTime
}

// WaitsInPart reports whether some of the profiles were recorded with waits and some without.
func (a *About) WaitsInPart() bool { return a.HasOffCPU && a.OffCPUProfiles < a.Profiles }

// Seconds is for how long a value was recorded, within the range of time that was kept. A rate of that value is divided by it.
func (a *About) Seconds(value Value) float64 {
	if a.asTotal {
		return 1
	}
	if value == Wall {
		value = OffCPU
	}
	var total time.Duration
	if known := a.types[value]; a.to == 0 && known != nil {
		total = known.duration
	}
	for _, span := range a.spans {
		if slices.Contains(span.values, value) {
			total += max(min(span.start+span.length, a.to)-max(span.start, a.from), 0)
		}
	}
	return total.Seconds()
}

// Frequency is the sampling rate in Hz, or "" if it is unknown.
func (a *About) Frequency() string {
	if len(a.metadata[schema.KeyFrequency]) == 0 && a.Has(CPU) && a.Event.Name == schema.TypeCPU && a.Period > 0 {
		return strconv.FormatFloat(1e9/float64(a.Period), 'f', 0, 64)
	}
	return a.Metadata(schema.KeyFrequency)
}
