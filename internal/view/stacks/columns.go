package stacks

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/schema"
)

// column is one of a profile's sample types, and the Value that weighs it.
type column struct {
	Measure
	index int
	value Value
	event string // as it was spelled for -e, or ""
}

// columns are the places of a weight's parts among a sample's values; -1 where the profile has none.
type columns struct {
	samples, on, off, waits int
	all, others             []column
	preferred               Value
}

func findColumns(p *profile.Profile, notes *schema.Notes) (*columns, error) {
	switch {
	case len(p.SampleType) == 0:
		return nil, errors.New("it has no sample types, so it measures nothing; record it again")
	case len(p.SampleType) > MaxSampleTypes:
		return nil, fmt.Errorf("it has more than the limit of %d sample types; record fewer events at a time", MaxSampleTypes)
	}
	c := &columns{samples: -1, on: -1, off: -1, waits: -1}
	events := strings.Split(clean(notes.Value(schema.KeyEvent)), ",")
	var rest []column
	for i, sampleType := range p.SampleType {
		next := column{Measure: Measure{clean(sampleType.Type), clean(sampleType.Unit)}, index: i}
		next.event = eventOfType(events, next.Name)
		switch {
		case next.Name == schema.TypeSamples && c.samples < 0:
			c.samples, next.value, next.Unit = i, Samples, schema.Samples.Unit
		case next.Name == schema.TypeOffCPU && next.Unit == Nanoseconds && c.off < 0:
			c.off, next.value = i, OffCPU
		case next.Name == schema.TypeWaits && c.off >= 0 && c.waits < 0:
			c.waits, next.value = i, Waits
		default:
			rest = append(rest, next)
			continue
		}
		c.all = append(c.all, next)
	}
	if len(rest) == 0 && c.samples >= 0 {
		rest = []column{{Measure: Measure{schema.TypeSamples, clean(p.SampleType[c.samples].Unit)}, index: c.samples}}
	}
	c.on = findPerfEvent(rest, p.DefaultSampleType, notes.Value(schema.KeyFormat) == "")
	for _, next := range rest {
		next.value = valueOfType(next.Name)
		if next.index == c.on {
			next.value = CPU
		} else if slices.ContainsFunc(c.others, func(known column) bool { return known.value == next.value }) {
			continue
		} else {
			c.others = append(c.others, next)
		}
		c.all = append(c.all, next)
	}
	for _, column := range c.all {
		if column.value != Samples && (column.Name == p.DefaultSampleType || c.preferred == "" && column.value != Waits && column.value != OffCPU) {
			c.preferred = column.value
		}
	}
	if c.on >= 0 && (p.DefaultSampleType == "" || c.preferred == OffCPU) {
		c.preferred = CPU
	}
	return c, nil
}

func eventOfType(events []string, sampleType string) string {
	for _, event := range events {
		if event == sampleType || schema.TypeOfEvent(event) == sampleType {
			return event
		}
	}
	return ""
}

// valueOfType keeps a sample type apart from the values that only share its name.
func valueOfType(name string) Value {
	if value := Value(name); !slices.Contains([]Value{"", CPU, OffCPU, Wall, Waits, Samples}, value) {
		return value
	}
	return Value("type:" + name)
}

// findPerfEvent returns the index of the sample type that CPU weighs, or -1. kprof writes it before its other events.
// In another tool's profile it is the default sample type, or else the last, as in pprof.
func findPerfEvent(candidates []column, preferred string, isForeign bool) int {
	if len(candidates) == 0 {
		return -1
	}
	if isForeign {
		if at := slices.IndexFunc(candidates, func(c column) bool { return c.Name == preferred }); at >= 0 {
			return candidates[at].index
		}
		return candidates[len(candidates)-1].index
	}
	first := candidates[max(slices.IndexFunc(candidates, func(c column) bool { return c.Name == schema.TypeCPU }), 0)]
	if event, _ := schema.CutModes(first.event); strings.Contains(event, ":") || slices.Contains([]Value{Locks, Allocs, Pages}, Value(first.Name)) {
		return -1
	}
	return first.index
}

// weigh returns a row's weight, and the event that the row belongs to.
func (c *columns) weigh(sample *profile.Sample) (weight Weight, event Value) {
	at := func(column int) int64 {
		if column < 0 {
			return 0
		}
		return sample.Value[column]
	}
	weight = Weight{On: at(c.on), Off: at(c.off), Waits: at(c.waits)}
	switch {
	case weight.On != 0:
		event = CPU
	case weight.Off != 0 || weight.Waits != 0:
		event = OffCPU
	}
	if weight.Off != 0 && label(sample, schema.LabelState) == schema.StateRunnable {
		weight.Runnable = weight.Off
	}
	samples := at(c.samples)
	for _, column := range c.others {
		number := sample.Value[column.index]
		if number == 0 {
			continue
		}
		other := eventWeight{event: column.value.Main(), amount: number}
		if column.value != other.event {
			other.amount, other.count = 0, number
		} else if other.event == Locks && label(sample, schema.LabelLockState) == schema.LockSpinning {
			other.spinning = number
		}
		if event == "" {
			event, other.samples, samples = other.event, samples, 0
		}
		weight.addEvent(other)
	}
	weight.Samples = samples
	if c.off < 0 {
		weight.CPUOnly.Samples, weight.CPUOnly.On = weight.Samples, weight.On
	}
	if event == "" {
		event = CPU
	}
	return weight, event
}
