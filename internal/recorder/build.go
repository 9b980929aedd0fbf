package recorder

import (
	"fmt"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/pprofout"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/unwind"
)

// build names a finished window's frames and makes its profile.
func (r *Recorder) build(w *Window) Result {
	r.mutex.Lock()
	last := r.closed
	r.mutex.Unlock()
	r.namer.mutex.Lock()
	defer r.namer.mutex.Unlock()
	r.namer.name(w, last)
	r.warnOfLosses(w)

	config := &r.config.Sampler
	recording := &pprofout.Recording{
		Start: w.startedAt, Duration: time.Duration(w.end - w.start),
		Type: config.Event.Name, Unit: "count", Period: int64(config.Period),
		HasOffCPU: config.OffCPU, OfProgram: config.ChoosesProcesses(), Facts: r.facts(w),
	}
	var total int64
	for _, row := range w.rows.all {
		recording.Rows = append(recording.Rows, row.export())
		total += row.value
	}
	if config.Event.IsClock() {
		recording.Type, recording.Unit = schema.TypeCPU, "nanoseconds"
	}
	switch {
	case config.Period != 0:
	case config.Event.IsClock():
		recording.Period = int64(time.Second) / int64(config.Frequency)
	default:
		recording.Period = total / int64(max(w.stats.Samples, 1))
	}
	w.rows = rowTable{}
	return Result{pprofout.Build(recording), w.stats}
}

func (r *row) export() *pprofout.Row {
	exported := &pprofout.Row{
		Task: pprofout.Task{
			PID: r.pid, TID: r.tid, Comm: r.comm, Thread: unix.ByteSliceToString(r.thread[:]), Cgroup: r.cgroup, State: r.state.String(),
		},
		Frames: make([]*pprofout.Frame, len(r.sites)), Count: r.count, Value: r.value, OffCPU: r.offCPU,
	}
	for i, s := range r.sites {
		exported.Frames[i] = &s.frame
	}
	return exported
}

func (r *Recorder) facts(w *Window) []schema.Fact {
	var host unix.Utsname
	_ = unix.Uname(&host)
	source := "none"
	if r.namer.kernel != nil {
		source = r.namer.kernel.Source().String()
	}
	config := &r.config.Sampler
	var facts []schema.Fact
	add := func(key, value string) { facts = append(facts, schema.Fact{Key: key, Value: value}) }
	add(schema.KeyHost, unix.ByteSliceToString(host.Nodename[:]))
	add(schema.KeyKernel, unix.ByteSliceToString(host.Release[:]))
	add(schema.KeyEvent, config.Event.Name)
	if config.Period == 0 {
		add(schema.KeyFrequency, strconv.FormatUint(config.Frequency, 10))
	}
	add(schema.KeyCPUs, strconv.Itoa(w.cpus))
	add(schema.KeyModuleSource, source)
	add(schema.KeyLostSamples, strconv.FormatUint(w.stats.Lost.Samples, 10))
	if config.OffCPU {
		add(schema.KeyLostOffCPU, w.stats.Lost.WaitTime.String())
	}
	add(schema.KeyUserStacks, fmt.Sprintf("%d whole of %d, %d unwound in the kernel", w.stats.UserStacks[unwind.Complete], w.stats.AllUserStacks(), w.stats.InKernel))
	add(schema.KeyFormat, schema.FormatVersion)

	for _, warning := range r.warnings.of(w) {
		add(schema.KeyWarning, warning)
	}
	return facts
}
