package serve

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/pprof/profile"

	"github.com/kprof/kprof/internal/schema"
)

// maxSeries bounds the series of a metric for each event, since modules, locks and caches can come under ever new names.
// Those past it are counted together, as "other".
const maxSeries = 1000

// counter is a metric that adds up a sample type by some labels of the samples.
type counter struct {
	name, help string
	labels     []string
	// valueType has no Type in a counter of all other events with that unit, whose series name their event.
	valueType schema.ValueType
}

var (
	byModule = []string{schema.LabelModule, schema.LabelModuleKind}
	byLock   = []string{schema.LabelLock, schema.LabelLockKind, schema.LabelLockState}
	bySlab   = []string{schema.LabelSlab}

	// firstEvent counts the first event, if it has no metric of its own. Its series do not name the event.
	firstEvent = &counter{"kprof_module_events_total", "Events charged to each module, when the first event is a plain count.", byModule, schema.ValueType{}}

	counters = []*counter{
		{"kprof_module_cpu_seconds_total", "CPU time charged to each kernel module, to vmlinux and to user code.", byModule, schema.CPU},
		{"kprof_module_off_cpu_seconds_total", "Time that threads waited in each module, with --off-cpu.", byModule, schema.OffCPU},
		{"kprof_module_waits_total", "Times that threads waited in each module, with --off-cpu.", byModule, schema.Waits},
		firstEvent,
		{"kprof_module_event_occurrences_total", "Tracepoint hits, calls and perf events charged to each module.", byModule, schema.ValueType{Unit: "count"}},
		{"kprof_module_event_seconds_total", "Time charged to each module by other clocks, such as task-clock.", byModule, schema.ValueType{Unit: nanoseconds}},
		{"kprof_module_lock_wait_seconds_total", "Time that each module's code waited for kernel locks.", byModule, schema.LockWait},
		{"kprof_module_lock_waits_total", "Times that each module's code waited for a kernel lock.", byModule, schema.LockWaits},
		{"kprof_module_alloc_bytes_total", "Bytes that each module allocated as kernel objects.", byModule, schema.AllocSpace},
		{"kprof_module_alloc_objects_total", "Kernel objects that each module allocated.", byModule, schema.AllocObjects},
		{"kprof_module_page_bytes_total", "Bytes that each module allocated as pages.", byModule, schema.PageSpace},
		{"kprof_lock_wait_seconds_total", "Time spent waiting for each kernel lock.", byLock, schema.LockWait},
		{"kprof_lock_waits_total", "Waits for each kernel lock.", byLock, schema.LockWaits},
		{"kprof_slab_alloc_bytes_total", "Bytes allocated from each slab cache.", bySlab, schema.AllocSpace},
		{"kprof_slab_alloc_objects_total", "Objects allocated from each slab cache.", bySlab, schema.AllocObjects},
	}
)

const nanoseconds = "nanoseconds"

// countersOf returns the counters of one of a profile's sample types, and the event that their series name, if any.
func countersOf(p *profile.Profile, column int) (found []*counter, event string) {
	with := func(valueType schema.ValueType) []*counter {
		return slices.DeleteFunc(slices.Clone(counters), func(c *counter) bool { return c.valueType != valueType })
	}
	valueType := schema.ValueType{Type: p.SampleType[column].Type, Unit: p.SampleType[column].Unit}
	if found = with(valueType); len(found) > 0 || valueType == schema.Samples {
		return found, ""
	}
	found, event = with(schema.ValueType{Unit: valueType.Unit}), valueType.Type
	if valueType.Type == p.DefaultSampleType && valueType.Unit != nanoseconds {
		found = append(found, firstEvent)
	}
	notes := schema.ParseComments(p.Comments)
	events := strings.Split(notes.Value(schema.KeyEvent), ",")
	if i := slices.IndexFunc(events, func(e string) bool { return schema.TypeOfEvent(e) == event }); i >= 0 && !slices.Contains(events, event) {
		event = events[i]
	}
	return found, event
}

// seriesKey is the values of a counter's labels.
type seriesKey [3]string

// seriesTable has the totals of one counter for one event. They are floats so that they cannot wrap around.
type seriesTable map[seriesKey]float64

func (t seriesTable) add(c *counter, sample *profile.Sample, value int64) {
	var key seriesKey
	for i, label := range c.labels {
		if values := sample.Label[label]; len(values) > 0 {
			key[i] = values[0]
		}
	}
	// The labels after the first have few values.
	if _, known := t[key]; !known && len(t) >= maxSeries {
		key[0] = "other"
	}
	t[key] += float64(value)
}

// counts is the totals of all counters, by event. The zero value is empty.
type counts struct {
	tables map[*counter]map[string]seriesTable
}

func (s *counts) add(p *profile.Profile) {
	for column := range p.SampleType {
		found, event := countersOf(p, column)
		for _, c := range found {
			table := s.table(c, event)
			for _, sample := range p.Sample {
				if value := sample.Value[column]; value != 0 {
					table.add(c, sample, value)
				}
			}
		}
	}
}

func (s *counts) table(c *counter, event string) seriesTable {
	if c == firstEvent {
		event = ""
	}
	if s.tables == nil {
		s.tables = map[*counter]map[string]seriesTable{}
	}
	if s.tables[c] == nil {
		s.tables[c] = map[string]seriesTable{}
	}
	if s.tables[c][event] == nil {
		s.tables[c][event] = seriesTable{}
	}
	return s.tables[c][event]
}

func (s *counts) expose(e *exposition) {
	for _, c := range counters {
		e.family(c.name, c.help)
		for _, event := range slices.Sorted(maps.Keys(s.tables[c])) {
			table := s.tables[c][event]
			for _, key := range slices.SortedFunc(maps.Keys(table), func(a, b seriesKey) int { return slices.Compare(a[:], b[:]) }) {
				value := table[key]
				if c.valueType.Unit == nanoseconds {
					value /= float64(time.Second)
				}
				e.series(value, c.labelsOf(event, key)...)
			}
		}
	}
}

// labelsOf returns the names and values of a series' labels, in turn.
func (c *counter) labelsOf(event string, key seriesKey) (labels []string) {
	if event != "" {
		labels = append(labels, "event", event)
	}
	for i, name := range c.labels {
		// Beside the label module, its kind is just "kind".
		labels = append(labels, strings.TrimPrefix(name, "module_"), key[i])
	}
	return labels
}
