package recorder

import (
	"slices"
	"time"

	"github.com/kprof/kprof/internal/base/warning"
	"github.com/kprof/kprof/internal/resolve"
	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/schema"
)

// collector is the event.Handler that counts samples in the open windows.
type collector struct {
	config   *Config
	log      *warning.Log
	resolver *resolve.Resolver
	cgroups  Cgroups
	targets  targets
	columns  columns

	windows []*Window
	traces  traceTable
	spans   map[uint32]*openSpan // by owner
	wakeUps map[uint32]*wakeUp   // by the owner of a span
	causes  causeTable
	holds   holdTable
	// count is countSample, made into a function value once.
	count resolve.Done
}

// columns gives each value type of the sources one place in a row.
type columns struct {
	types    []schema.ValueType
	bySource map[*event.Source][]int
}

func newColumns(sources []*event.Source) columns {
	c := columns{types: []schema.ValueType{schema.Samples}, bySource: map[*event.Source][]int{}}
	for _, source := range sources {
		for _, value := range source.Values {
			if !slices.Contains(c.types, value) {
				c.types = append(c.types, value)
			}
			c.bySource[source] = append(c.bySource[source], slices.Index(c.types, value))
		}
	}
	return c
}

func newCollector(config *Config, machine event.Machine, sources []*event.Source, resolver *resolve.Resolver, cgroups Cgroups, log *warning.Log) *collector {
	c := &collector{
		config: config, log: log, resolver: resolver, cgroups: cgroups,
		targets: newTargets(&config.Sampler, machine), columns: newColumns(sources), spans: map[uint32]*openSpan{}, wakeUps: map[uint32]*wakeUp{},
	}
	c.count = c.countSample
	for _, pid := range config.Sampler.PIDs {
		resolver.Prefetch(pid)
	}
	return c
}

// SideBand is part of event.Handler.
func (c *collector) SideBand(e *event.SideBand) {
	c.resolver.Apply(e)
	c.targets.apply(e)
	switch e.Kind {
	case event.Gap:
		c.warnAt(e.Time, "some forks, execs and mappings were missed, so processes that ended around then may have no names")
	case event.MapGap:
		c.warnAt(e.Time, "some mappings were missed, so processes that ended around then may have no names")
	case event.Throttled:
		for _, w := range c.windows {
			if from, until := w.overlap(e.Start, e.End); from < until {
				w.throttled += time.Duration(until - from)
			}
		}
	}
}

// warnAt gives a warning to the windows that hold a time.
func (c *collector) warnAt(at uint64, format string, args ...any) {
	var sets []*warning.Set
	for _, w := range c.windows {
		if w.holds(at) {
			sets = append(sets, &w.warnings)
		}
	}
	c.log.Into(sets...)(format, args...)
}

// Sample is part of event.Handler.
func (c *collector) Sample(sample *event.Sample) {
	switch sample.Source.Role {
	case event.Submitter:
		c.addSubmitter(sample)
		return
	case event.Waker:
		c.addWaker(sample)
		return
	case event.Holder:
		c.addHolder(sample)
		return
	}
	if sample.Source.Within == event.Locking && !c.labelLock(sample) || c.resolver.IsForSideBand(sample) {
		return
	}
	cause := c.causeOf(sample)
	wanted := c.wants(sample) && (cause != nil || !sample.ForItsCause)
	switch {
	case sample.Span != event.Span{}:
		c.beginSpan(sample, wanted, cause)
	case wanted && cause == nil:
		c.resolver.Resolve(sample, c.count)
	case wanted:
		at, values := sample.Time, slices.Clone(sample.Values)
		c.resolveRow(sample, cause, func(key rowKey) { c.add(key, at, values) })
	}
}

func (c *collector) wants(sample *event.Sample) bool {
	// The idle task has work of its own only in interrupts.
	if !c.targets.wants(sample) || sample.Idle && !c.config.Sampler.Idle && c.resolver.Interruption(sample).Context == "" {
		return false
	}
	dir := c.config.Sampler.CgroupDir
	return dir == "" || !sample.Adopted || c.cgroups.Holds(dir, c.cgroups.Lookup(sample.Cgroup, sample.TID, sample.Time))
}

func (c *collector) countSample(sample *event.Sample, stack *resolve.Stack) {
	c.add(c.keyOf(sample, stack), sample.Time, sample.Values)
}

// add counts a sample in the windows that hold its time. Its first value is its number of samples.
func (c *collector) add(key rowKey, at uint64, values []int64) {
	for _, w := range c.windows {
		if key.trace != nil && w.holds(at) {
			w.stats.Samples += uint64(values[0])
			sums := c.row(w, key, at)
			for i, column := range c.columns.bySource[key.source] {
				sums[column] += values[i]
			}
		}
	}
}

// keyOf returns the row of a resolved sample, and notes how its unwinding went.
func (c *collector) keyOf(sample *event.Sample, stack *resolve.Stack) rowKey {
	for _, w := range c.windows {
		if stack.HasUser && w.holds(sample.Time) {
			w.stats.UserStacks[stack.Outcome]++
			if sample.UserStack == event.Unwound {
				w.stats.InKernel++
			}
		}
	}
	key := rowKey{trace: c.traceOf(sample, stack), source: sample.Source, labels: sample.Labels, cpu: int32(sample.CPU)}
	if sample.Adopted {
		key.cpu = -1
	}
	return key
}

func (c *collector) traceOf(sample *event.Sample, stack *resolve.Stack) *trace {
	if stack.Failure != nil {
		c.warnAt(sample.Time, "the code of process %d has no names: %v", sample.PID, stack.Failure)
	}
	group := c.cgroups.Lookup(sample.Cgroup, sample.TID, sample.Time)
	return c.traces.intern(task{pid: sample.PID, tid: sample.TID, thread: sample.Comm, comm: stack.Comm, cgroup: group, context: sample.Context}, stack.Locations)
}

// row returns the values of a window's row for what happened at a time. A wait's time is when it began, even before the window.
func (c *collector) row(w *Window, key rowKey, at uint64) []int64 {
	cpu, columns := key.cpu, len(c.columns.types)
	key.cpu = 0
	if w.rows.refuses(key) {
		key = rowKey{trace: c.traces.shorten(key.trace, c.resolver.Truncated()), source: key.source, labels: key.labels, length: key.length}
	}
	return w.valuesAt(w.rows.row(key, columns), cpu, at, columns)
}

func (c *collector) remove(w *Window) {
	c.windows = slices.DeleteFunc(c.windows, func(other *Window) bool { return other == w })
}

// trim lets go of what only earlier windows needed.
func (c *collector) trim(now uint64) {
	c.traces, c.causes.interned = traceTable{}, nil
	c.forgetWakeUps(now)
	c.holds.forget(now - min(now, uint64(time.Minute)))
	c.resolver.Trim(now)
}
