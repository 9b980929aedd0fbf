package recorder

import (
	"slices"
	"sync"
	"time"

	"github.com/kprof/kprof/internal/objfile/debugfile"
	"github.com/kprof/kprof/internal/pprofout"
	"github.com/kprof/kprof/internal/process"
	"github.com/kprof/kprof/internal/resolve"
	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/symtab/kernel"
	"github.com/kprof/kprof/internal/unwind/rulecache"
)

// Forever is the patience of a Replay. No buffer overflows while it waits, so it gives up on nothing for being slow.
const Forever = 100 * 365 * 24 * time.Hour

// Saved describes a recording that has ended, such as another tool's.
type Saved struct {
	Machine event.Machine
	Clock   event.Clock
	// Start and End bound the times of its samples. End is exclusive. Start is zero if they have no times.
	Start, End uint64
	CPUs       int
	Sources    []*event.Source
	Lost       uint64 // samples
	// Main, Period and OfProgram are as in pprofout.Recording. A Period of zero stands for the mean.
	Main      schema.ValueType
	Period    int64
	OfProgram bool
	// Metadata names its events.
	Metadata []schema.Property

	Host    process.SavedHost
	Cgroups Cgroups
	Kernel  *kernel.Table // may be nil
	Finder  debugfile.Finder
	NoLines bool
}

// Replay makes one profile, with a timeline, of the events of a saved recording. It reads no process's memory.
// Its warnings go only into the profile.
type Replay struct {
	saved    *Saved
	recorder *Recorder
	window   *Window
	samples  int
	early    sync.WaitGroup // nameEarly
}

// NewReplay returns a Replay that is to be given the recording's events in time order.
func NewReplay(saved *Saved) *Replay {
	config := Config{TimeStep: schema.TimeStep, Warn: func(string, ...any) {}}
	if saved.Start == 0 {
		config.TimeStep = 0
	}
	r := newRecorder(config)
	r.pool.Patience = Forever
	r.machine, r.clock, r.kernel, r.sources, r.closed = saved.Machine, saved.Clock, saved.Kernel, saved.Sources, true
	resolving := resolve.Config{
		Machine: r.machine, Clock: r.clock, Host: saved.Host, Stream: endedStream{}, CPUs: 1,
		Kernel: r.kernel, Finder: saved.Finder, NoLines: saved.NoLines, NoRuntimes: true, Pool: r.pool, Log: r.log,
	}
	r.namer = resolve.NewNamer(resolving)
	r.collector = newCollector(&r.config, r.machine, r.sources, resolve.New(resolving), saved.Cgroups, r.log)
	w := r.begin(saved.Start)
	w.end, w.cpus, w.stats.Lost.Samples = saved.End, saved.CPUs, saved.Lost
	return &Replay{saved: saved, recorder: r, window: w}
}

// SideBand is as in event.Handler.
func (p *Replay) SideBand(e *event.SideBand) { p.recorder.collector.SideBand(e) }

// Sample is as in event.Handler.
func (p *Replay) Sample(sample *event.Sample) {
	// A few samples may be parked, so that their files are opened side by side.
	const maxParked = 64
	p.recorder.collector.Sample(sample)
	if p.samples++; p.samples%maxParked == 0 {
		p.waitForParked()
	}
	if p.samples == 4*maxParked {
		p.nameEarly()
	}
}

// nameEarly names the first samples' frames on another goroutine. That loads the symbols of the busiest binaries while the rest is unwound.
func (p *Replay) nameEarly() {
	var stacks [][]*resolve.Location
	for _, key := range p.window.rows.keys {
		stacks = append(stacks, key.trace.locations)
	}
	p.early.Go(func() { p.recorder.namer.Name(stacks, false) })
}

func (p *Replay) waitForParked() {
	pool := p.recorder.pool
	for parked := p.recorder.collector.resolver.Barrier(); !parked.Passed(); pool.Deliver() {
		<-pool.Ready()
	}
}

// End names the frames, and returns the profile.
func (p *Replay) End() Result {
	p.waitForParked()
	p.early.Wait()
	r, w, saved := p.recorder, p.window, p.saved
	recording := &pprofout.Recording{
		Start: w.startedAt, Duration: time.Duration(w.end - w.start),
		ValueTypes: r.collector.columns.types, Main: saved.Main, Period: saved.Period, OfProgram: saved.OfProgram,
	}
	if saved.Start == 0 {
		recording.Duration = 0
	}
	r.collector = nil // its caches would otherwise stay while symbols are loaded
	result := r.fill(recording, w, saved.Metadata)
	// What the recording does not say is left out.
	result.Profile.Comments = slices.DeleteFunc(result.Profile.Comments, func(comment string) bool {
		return comment == schema.KeyHost+": " || comment == schema.KeyKernel+": " || comment == schema.KeyCPUs+": 0"
	})
	return result
}

// endedStream is a resolve.Stream with no kernel behind it.
type endedStream struct{}

func (endedStream) Install(rulecache.Key, func() (*rulecache.Block, rulecache.Guard)) (evicted rulecache.Key, ok bool) {
	return evicted, false
}
func (endedStream) Remove(rulecache.Key)           {}
func (endedStream) Hurry()                         {}
func (endedStream) ReadStack(*event.Sample) []byte { return nil }
