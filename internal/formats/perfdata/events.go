package perfdata

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/formats/perfdata/perffile"
	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/unwind"
)

// MaxSampledEvents leaves the views room for samples/count.
const MaxSampledEvents = 255

// labelPMU tells apart the halves of an event on a machine with two kinds of core.
const labelPMU = "pmu"

// counter is one of the recording's events, as a source of samples.
type counter struct {
	event.Source
	labels  schema.Labels
	isClock bool
}

// eventTable is the events that the profile has.
type eventTable struct {
	counters map[*perffile.Event]*counter
	sources  []*event.Source
	// These are of the first event that has samples.
	main      schema.ValueType
	period    int64
	frequency uint64
	maxFrames int
}

func newEventTable(all []*perffile.Event, sampled map[*perffile.Event]bool) (*eventTable, error) {
	kept := slices.DeleteFunc(slices.Clone(all), func(e *perffile.Event) bool {
		isDummy := e.Type == unix.PERF_TYPE_SOFTWARE && e.Config == unix.PERF_COUNT_SW_DUMMY
		return !sampled[e] && (isDummy || len(all) > MaxSampledEvents)
	})
	if len(kept) > MaxSampledEvents {
		return nil, fmt.Errorf("%d of its events have samples, and the limit is %d; record fewer", len(kept), MaxSampledEvents)
	}
	first := kept[slices.IndexFunc(kept, func(e *perffile.Event) bool { return sampled[e] })]
	// The views expect tracepoints after the others.
	isTracepoint := func(e *perffile.Event) bool { return e.Type == unix.PERF_TYPE_TRACEPOINT }
	kept = append(slices.DeleteFunc(slices.Clone(kept), isTracepoint), slices.DeleteFunc(kept, func(e *perffile.Event) bool { return !isTracepoint(e) })...)

	t := &eventTable{counters: map[*perffile.Event]*counter{}, maxFrames: min(cmp.Or(int(first.MaxStack), unix.PERF_MAX_STACK_DEPTH), unwind.MaxFrames)}
	spellings, repeats := map[string]map[string]bool{schema.TypeSamples: {"": true}}, map[string]int{}
	for _, e := range kept {
		c := newCounter(e)
		// An event that was asked for twice must not be added up.
		if repeats[c.Event+string(c.labels)]++; repeats[c.Event+string(c.labels)] > 1 {
			name, modes := schema.CutModes(c.Event)
			c.Event = strings.TrimSuffix(fmt.Sprintf("%s#%d:%s", name, repeats[c.Event+string(c.labels)], modes), ":")
		}
		usual := schema.TypeOfEvent(c.Event)
		if spellings[usual] == nil {
			spellings[usual] = map[string]bool{}
		}
		spellings[usual][c.Event] = true
		t.counters[e], t.sources = c, append(t.sources, &c.Source)
	}
	for _, c := range t.counters {
		if c.Values[1].Type = schema.TypeOfEvent(c.Event); len(spellings[c.Values[1].Type]) > 1 && c.Event != schema.EventClock {
			c.Values[1].Type = c.Event
		}
	}
	t.main = t.counters[first].Values[1]
	if first.Flags&unix.PerfBitFreq != 0 {
		t.frequency = first.Period
	} else {
		t.period = int64(min(first.Period, maxPeriod))
	}
	return t, nil
}

func (t *eventTable) metadata() []schema.Property {
	var names []string
	for _, source := range t.sources {
		if !slices.Contains(names, source.Event) {
			names = append(names, source.Event)
		}
	}
	metadata := []schema.Property{{Key: schema.KeyEvent, Value: strings.Join(names, ",")}}
	if t.frequency != 0 {
		metadata = append(metadata, schema.Property{Key: schema.KeyFrequency, Value: strconv.FormatUint(t.frequency, 10)})
	}
	return metadata
}

func newCounter(e *perffile.Event) *counter {
	name, pmu := spell(e)
	c := &counter{
		Source:  event.Source{Event: name, Note: noteOf(e), Values: []schema.ValueType{schema.Samples, {Unit: "count"}}, AtTracepoint: e.Type == unix.PERF_TYPE_TRACEPOINT},
		labels:  schema.Labels("").With(labelPMU, pmu),
		isClock: e.Type == unix.PERF_TYPE_SOFTWARE && (e.Config == unix.PERF_COUNT_SW_CPU_CLOCK || e.Config == unix.PERF_COUNT_SW_TASK_CLOCK),
	}
	if c.isClock || name == "offcpu-time" {
		c.Values[1].Unit = "nanoseconds"
	}
	for _, prefix := range []string{"syscalls:sys_enter_", "syscalls:sys_exit_"} {
		if call, ok := strings.CutPrefix(name, prefix); ok {
			c.labels = c.labels.With(schema.LabelSyscall, call)
		}
	}
	if c.AtTracepoint {
		return c
	}
	switch e.Flags & (unix.PerfBitExcludeUser | unix.PerfBitExcludeKernel) {
	case unix.PerfBitExcludeUser:
		c.Event += ":k"
	case unix.PerfBitExcludeKernel:
		c.Event += ":u"
	}
	return c
}

// noteOf says what an event's stacks cannot show.
func noteOf(e *perffile.Event) string {
	switch {
	case e.Has(unix.PERF_SAMPLE_STACK_USER), e.BranchType&unix.PERF_SAMPLE_BRANCH_CALL_STACK != 0:
		return ""
	case e.Has(unix.PERF_SAMPLE_CALLCHAIN):
		return "User stacks follow frame pointers, and miss callers where code keeps none. perf record --call-graph dwarf finds those."
	}
	return "perf recorded no stacks, so no caller is charged, and no module for the core code that it calls. Record with -g."
}

var (
	hardwareNames = strings.Fields("cycles instructions cache-references cache-misses branches branch-misses bus-cycles stalled-cycles-frontend stalled-cycles-backend ref-cycles")
	softwareNames = strings.Fields("cpu-clock task-clock page-faults context-switches cpu-migrations minor-faults major-faults alignment-faults emulation-faults dummy")
)

// spell returns an event's name with no modifiers or terms, and the kind of core that counts it if there are several.
// A recording that was killed has no names, and its tracepoints then have only the numbers of their boot.
func spell(e *perffile.Event) (name, pmu string) {
	if kind, rest, _ := strings.Cut(e.Name, "/"); strings.HasPrefix(kind, "cpu_") || strings.HasPrefix(kind, "armv") {
		pmu, name = kind, rest
	} else {
		name = e.Name
	}
	// A hybrid machine has the number of the PMU in the upper half.
	switch config := e.Config & (1<<32 - 1); {
	case e.Type == unix.PERF_TYPE_SOFTWARE && config < uint64(len(softwareNames)):
		return softwareNames[config], ""
	case e.Type == unix.PERF_TYPE_HARDWARE && config < uint64(len(hardwareNames)):
		if pmu == "" && config != e.Config {
			pmu = strconv.FormatUint(e.Config>>32, 10)
		}
		return hardwareNames[config], pmu
	}
	isTracepoint := e.Type == unix.PERF_TYPE_TRACEPOINT
	if before, terms, hasTerms := strings.Cut(name, "/"); hasTerms && (isTracepoint || pmu != "" || before != "cpu" && strings.Contains(terms, "=") && e.Type < unix.PERF_TYPE_RAW) {
		name = before
	} else if hasTerms {
		name = name[:strings.LastIndexByte(name, '/')+1]
	}
	if at := strings.LastIndexByte(name, ':'); at > 0 && strings.Trim(name[at+1:], "ukhIGHpPSDWebRX") == "" && (!isTracepoint || strings.Count(name, ":") > 1) {
		name = name[:at]
	}
	switch {
	case name != "":
		return strings.ReplaceAll(name, ",", " "), pmu // commas part the events in a profile's comment
	case isTracepoint:
		return fmt.Sprintf("tracepoint:tracepoint-%d", e.Config), ""
	}
	return fmt.Sprintf("event-%d-%#x", e.Type, e.Config), pmu
}
