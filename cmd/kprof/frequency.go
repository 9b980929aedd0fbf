package main

import (
	"errors"
	"strconv"

	"github.com/kprof/kprof/internal/sampler"
)

// frequencyFlag is a number of samples a second, or "max" for the most that the kernel allows.
type frequencyFlag uint64

func (f *frequencyFlag) String() string { return strconv.FormatUint(uint64(*f), 10) }
func (f *frequencyFlag) Type() string   { return "uint" }

func (f *frequencyFlag) Set(s string) error {
	if s == "max" {
		limit, ok := sampler.Sysctl("perf_event_max_sample_rate")
		if !ok || limit <= 0 {
			return errors.New("the sysctl kernel.perf_event_max_sample_rate cannot be read; give a number")
		}
		*f = frequencyFlag(min(limit, 1e9/minClockPeriod))
		return nil
	}
	rate, err := strconv.ParseUint(s, 0, 64)
	if err != nil {
		return errors.New("this is not a rate; give a number such as 999, or max")
	}
	*f = frequencyFlag(rate)
	return nil
}
