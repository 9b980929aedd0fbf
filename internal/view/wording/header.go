package wording

import (
	"fmt"
	"strings"
	"time"

	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/stacks"
)

// Header lists where, when and how the profiles were recorded, as far as they say.
func Header(a *stacks.About) []string {
	var parts []string
	add := func(format, value string) {
		if value != "" {
			parts = append(parts, fmt.Sprintf(format, value))
		}
	}
	add("%s", a.Metadata(schema.KeyHost))
	add("Linux %s", a.Metadata(schema.KeyKernel))
	add("%s", when(a))
	recorded := length(a.Duration)
	switch frequency := a.Frequency(); {
	case a.Duration == 0:
		add("%s Hz", frequency)
	case frequency == "":
		add("%s", recorded)
	default:
		add("%s Hz", recorded+" at "+frequency)
	}
	if a.WaitsInPart() {
		parts = append(parts, fmt.Sprintf("off-CPU and wall time cover only %s (%s of %s profiles)",
			length(a.OffCPUDuration), Commas(int64(a.OffCPUProfiles)), Commas(int64(a.Profiles))))
	}
	add("only stacks %s", a.Metadata(schema.KeyFilter))
	add("module source: %s", a.Metadata(schema.KeyModuleSource))
	return parts
}

func when(a *stacks.About) string {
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
func Headline(s *stacks.Set, value stacks.Value) string {
	measure := s.Measure(value)
	line := Total(&s.About, value, value.Of(s.Total))
	switch {
	case value == stacks.Wall && s.Total.Runnable > 0:
		line += fmt.Sprintf(" (%s on CPU, %s)", Amount(measure, float64(stacks.Wall.Keep(s.Total).On)), splitWaiting(s.Total))
	case value == stacks.Wall:
		line += fmt.Sprintf(" (%s on CPU, %s waiting)", Amount(measure, float64(stacks.Wall.Keep(s.Total).On)), Amount(measure, float64(s.Total.Off)))
	case value == stacks.OffCPU:
		if s.HasWaitCounts {
			line += " in " + Count(s.Total.Waits, "wait")
		}
		if s.Total.Runnable > 0 {
			line += " (" + splitWaiting(s.Total) + ")"
		}
	case value == stacks.Locks:
		line += " in " + Count(value.Count(s.Total), "wait")
		if spinning := s.Total.Spinning(); value.Of(s.Total) > 0 {
			line += fmt.Sprintf(" (%s spinning, %s sleeping)", length(time.Duration(spinning)), length(time.Duration(value.Of(s.Total)-spinning)))
		}
	case value == stacks.Allocs && s.Has(stacks.AllocObjects):
		line += " in " + Count(value.Count(s.Total), "object")
		if s.HasSamples {
			line += ", from " + Count(value.Keep(s.Total).Samples, "sample")
		}
	case s.HasSamples && value != stacks.CPU && value != stacks.Samples && value != stacks.Waits:
		line += ", from " + Count(value.Keep(s.Total).Samples, "sample")
	case s.HasSamples && measure.Name != schema.TypeSamples && value == stacks.CPU:
		line += " in " + Count(value.Keep(s.Total).Samples, "sample")
	}
	if !s.Filtered.IsZero() {
		line += ", " + Percent(float64(value.Of(s.Total))/float64(max(value.Of(s.All), 1))) + " of the profile"
	}
	return line
}

func splitWaiting(w stacks.Weight) string {
	return fmt.Sprintf("%s blocked, %s waiting for a CPU", length(time.Duration(w.Off-w.Runnable)), length(time.Duration(w.Runnable)))
}

func length(d time.Duration) string {
	return Amount(stacks.Measure{Unit: stacks.Nanoseconds}, float64(d))
}

// KindName spells a module's kind for people.
func KindName(kind string) string {
	switch kind {
	case schema.KindBuiltin:
		return "built-in"
	case schema.KindCore:
		return "core kernel"
	case schema.KindUser:
		return "user code"
	case schema.KindBPF:
		return "BPF"
	case schema.KindGuest:
		return "virtual machine"
	}
	return kind
}
