package recorder

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kprof/kprof/internal/base/warning"
	"github.com/kprof/kprof/internal/pprofout"
	"github.com/kprof/kprof/internal/sampler"
	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/schema"
)

// build names a finished window's frames and makes its profile.
func (r *Recorder) build(w *Window) Result {
	config, types := &r.config.Sampler, r.collector.columns.types
	recording := &pprofout.Recording{
		Start: w.startedAt, Duration: time.Duration(w.end - w.start),
		ValueTypes: types, Main: config.Events[0].ValueType(), Period: int64(config.PeriodOf(config.Events[0])), OfProgram: config.ChoosesProcesses(),
	}
	r.warnOfLosses(w)
	// A fixed period of bytes or of waits is not what one sample is worth, since large ones are always taken.
	if config.Events[0].Kind >= sampler.Locks {
		recording.Period = 0
	}
	return r.fill(recording, w, r.samplingMetadata())
}

// fill gives a recording a window's rows, and makes its profile. If it has no Period, it gets the mean of its samples.
func (r *Recorder) fill(recording *pprofout.Recording, w *Window, sampling []schema.Property) Result {
	types := recording.ValueTypes
	if w.rows.isFull {
		r.log.Into(&w.warnings)("the profile reached its limit of %d stacks or %d frames, and later stacks keep only their kernel frames or leaf; record for less time", MaxRows, MaxFrames)
	}
	r.warnOfTimeline(w)
	if w.timeline != nil {
		w.timeline.end(&w.rows)
	}
	rows := w.rows
	w.rows, rows.index = rowTable{}, nil
	traces, warnings := r.name(rows.keys)
	recording.Metadata = r.metadata(w, sampling, warnings)

	var total, samples int64
	main := slices.Index(types, recording.Main)
	recording.Rows = make([]pprofout.Row, len(rows.keys))
	for i, key := range rows.keys {
		values := rows.sums[i*len(types):][:len(types):len(types)]
		recording.Rows[i] = pprofout.Row{
			Trace: traces[key.trace], Cause: traces.cause(key.cause), Waker: traces.waker(key.waker, key.source.Within == event.Locking), WaitLength: key.length,
			Labels: key.labels, Waiting: key.source.Waiting, Values: values,
		}
		if values[main] != 0 {
			total, samples = total+values[main], samples+values[0]
		}
	}
	if recording.Period == 0 {
		recording.Period = total / max(samples, 1)
	}
	result := Result{Profile: pprofout.Build(recording), Stats: w.stats}
	if w.timeline != nil {
		result.Timeline, w.timeline = w.timeline.inOrder().Samples(result.Profile), nil
	}
	return result
}

// samplingMetadata says which events the sampler was asked for, and how often.
func (r *Recorder) samplingMetadata() []schema.Property {
	config := &r.config.Sampler
	var events []string
	for _, e := range config.Events {
		events = append(events, e.Name)
	}
	metadata := []schema.Property{{Key: schema.KeyEvent, Value: strings.Join(events, ",")}}
	if config.FollowsFrequency() {
		metadata = append(metadata, schema.Property{Key: schema.KeyFrequency, Value: strconv.FormatUint(config.Frequency, 10)})
	}
	return metadata
}

func (r *Recorder) metadata(w *Window, sampling []schema.Property, ofCode []*warning.Set) (metadata []schema.Property) {
	add := func(key, value string) { metadata = append(metadata, schema.Property{Key: key, Value: value}) }
	config, source := &r.config.Sampler, "none"
	if r.kernel != nil {
		source = r.kernel.Source().String()
	}
	add(schema.KeyHost, r.machine.Host)
	add(schema.KeyKernel, r.machine.Release)
	if r.kernel != nil && r.kernel.BootID() != "" {
		add(schema.KeyBootID, r.kernel.BootID())
	}
	metadata = append(metadata, sampling...)
	if w.timeline != nil {
		add(schema.KeyTimeStep, w.timeline.step.String())
	}
	add(schema.KeyCPUs, strconv.Itoa(w.cpus))
	add(schema.KeyModuleSource, source)
	add(schema.KeyLostSamples, strconv.FormatUint(w.stats.Lost.Samples, 10))
	if config.OffCPU {
		add(schema.KeyLostOffCPU, w.stats.Lost.WaitTime.String())
	}
	if w.stats.Lost.MissedEvents > 0 {
		add(schema.KeyMissedEvents, strconv.FormatUint(w.stats.Lost.MissedEvents, 10))
	}
	if config.Has(sampler.Clock) {
		add(schema.KeyWorkerTime, w.stats.Workers.All.String())
		if config.Causes {
			add(schema.KeyCausedTime, w.stats.Workers.Caused.String())
		}
	}
	add(schema.KeyUserStacks, fmt.Sprintf("%d whole of %d, %d unwound in the kernel", w.stats.CompleteStacks(), w.stats.AllUserStacks(), w.stats.InKernel))
	add(schema.KeyFormat, schema.FormatVersion)
	for _, source := range r.sources {
		if source.Note != "" {
			add(schema.KeyNote, source.Values[1].Type+": "+source.Note)
		}
	}
	for _, message := range r.log.Messages(append(ofCode, &w.warnings, &r.standing)...) {
		add(schema.KeyWarning, message)
	}
	return metadata
}
