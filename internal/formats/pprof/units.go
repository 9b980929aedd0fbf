package pprof

import (
	"strings"
	"time"

	"github.com/google/pprof/profile"
)

// baseUnit returns nanoseconds for any unit of time and bytes for any unit of size, with how many of them make one.
// It knows every spelling that go tool pprof does. Any other unit is its own base.
func baseUnit(unit string) (base string, factor int64) {
	name := strings.ToLower(unit)
	if len([]rune(name)) > 2 {
		name = strings.TrimSuffix(name, "s")
	}
	times := map[string]time.Duration{
		"ns": 1, "nsec": 1, "nanosecond": 1,
		"us": time.Microsecond, "µs": time.Microsecond, "μs": time.Microsecond, "usec": time.Microsecond, "microsecond": time.Microsecond,
		"ms": time.Millisecond, "msec": time.Millisecond, "millisecond": time.Millisecond,
		"s": time.Second, "sec": time.Second, "second": time.Second,
		"min": time.Minute, "minute": time.Minute, "hr": time.Hour, "hour": time.Hour, "day": 24 * time.Hour,
	}
	if length, ok := times[name]; ok {
		return "nanoseconds", int64(length)
	}
	for power, prefix := range []string{"", "kilo", "mega", "giga", "tera", "peta"} {
		letter := prefix[:min(power, 1)]
		if name == prefix+"byte" || name == letter+"byte" || name == letter+"b" || power > 0 && name == letter+"ib" {
			return "bytes", 1 << (10 * power)
		}
	}
	return unit, 1
}

// toBaseUnits rewrites a profile's units, so that profiles add up and compare whichever they were written in.
// It returns what each value of a sample is to be multiplied by.
func toBaseUnits(p *profile.Profile) []int64 {
	factors := make([]int64, len(p.SampleType))
	for i, sampleType := range p.SampleType {
		sampleType.Unit, factors[i] = baseUnit(sampleType.Unit)
	}
	if p.PeriodType != nil {
		var factor int64
		p.PeriodType.Unit, factor = baseUnit(p.PeriodType.Unit)
		p.Period = min(max(p.Period, 0), MaxTotal/factor) * factor
	}
	return factors
}
