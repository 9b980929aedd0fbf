// Package recorder counts a stream's resolved samples, and cuts time into windows that each become a profile.
package recorder

import (
	"iter"
	"sync"
	"time"

	"github.com/kprof/kprof/internal/base/warning"
	"github.com/kprof/kprof/internal/base/workers"
	"github.com/kprof/kprof/internal/objfile/debugfile"
	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/process"
	"github.com/kprof/kprof/internal/process/cgroup"
	"github.com/kprof/kprof/internal/resolve"
	"github.com/kprof/kprof/internal/sampler"
	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/symtab/kernel"
)

// Config says what to record, and how to name it.
type Config struct {
	Sampler   sampler.Config // its Warn is set by Open
	Kernel    kernel.Options
	NoLines   bool
	DebugDirs []string
	Servers   *debugfile.Client // nil for no debuginfod
	// TimeStep, unless it is zero, gives each window a timeline with steps of that length.
	TimeStep time.Duration
	// Warn may be called from any goroutine, but from one at a time. It gets each warning once.
	Warn warning.Func
}

// Stream is where events come from: a sampler.Sampler, or a replay. That type describes the methods.
type Stream interface {
	resolve.Stream
	Machine() event.Machine
	Clock() event.Clock
	Sources() []*event.Source
	CPUs() int
	Losses() event.Losses
	WorkerTime() event.WorkerTime

	Start() error
	Ready() <-chan struct{}
	Deliver(event.Handler) (until uint64, err error)
	Flush()
	Stop()
	Close()
}

// Cgroups describes cgroups by the kernel's IDs, as a cgroup.Resolver does.
type Cgroups interface {
	Lookup(id uint64, tid uint32, now uint64) *cgroup.Info
	Holds(dir string, info *cgroup.Info) bool
}

// Inputs is everything that a Recorder reads.
type Inputs struct {
	Stream  Stream
	Host    process.Host
	Cgroups Cgroups
	Mapper  *elffile.Mapper // loads debug files
	// Kernel is nil if its addresses are hidden. BPFFunctions may be nil.
	Kernel       *kernel.Table
	BPFFunctions iter.Seq2[uint64, uint64]
}

// Recorder samples from Start until Stop or Close. Goroutines may share it.
type Recorder struct {
	config   Config
	log      *warning.Log
	standing warning.Set    // the warnings that belong in every window
	targets  *process.Watch // nil for a replay
	machine  event.Machine
	clock    event.Clock
	sources  []*event.Source
	kernel   *kernel.Table

	naming sync.Mutex // guards namer
	namer  *resolve.Namer

	mutex     sync.Mutex // guards what follows
	progress  sync.Cond  // signalled when parked samples may have been resolved
	stream    Stream
	pool      *workers.Pool
	collector *collector
	closed    bool

	closing chan struct{}
	running sync.WaitGroup
}

// New returns a Recorder of a stream, which it closes when it is closed itself. It takes no sample yet.
func New(config Config, inputs Inputs) *Recorder {
	r := newRecorder(config)
	r.connect(inputs)
	return r
}

func newRecorder(config Config) *Recorder {
	r := &Recorder{config: config, log: warning.NewLog(config.Warn), pool: workers.NewPool(), closing: make(chan struct{})}
	r.progress.L = &r.mutex
	return r
}

func (r *Recorder) connect(inputs Inputs) {
	r.stream, r.machine, r.clock, r.kernel = inputs.Stream, inputs.Stream.Machine(), inputs.Stream.Clock(), inputs.Kernel
	r.sources = r.stream.Sources()
	resolving := resolve.Config{
		Machine: r.machine, Clock: r.clock, Host: inputs.Host, Stream: r.stream, CPUs: max(r.stream.CPUs(), 1),
		Kernel: inputs.Kernel, BPFFunctions: inputs.BPFFunctions, NoLines: r.config.NoLines, NoRuntimes: r.config.Sampler.NoRuntimes, Pool: r.pool, Log: r.log,
		Finder: debugfile.Finder{Dirs: r.config.DebugDirs, Servers: r.config.Servers, Mapper: inputs.Mapper},
	}
	r.namer = resolve.NewNamer(resolving)
	r.collector = newCollector(&r.config, r.machine, r.sources, resolve.New(resolving), inputs.Cgroups, r.log)
}

// Start begins sampling, and the first window.
func (r *Recorder) Start() (*Window, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if err := r.stream.Start(); err != nil {
		return nil, err
	}
	window := r.begin(r.clock.Now())
	r.stream.Flush()
	r.running.Go(r.run)
	return window, nil
}

// run resolves and counts events as the stream drains them, and as workers finish what parked samples wait for.
func (r *Recorder) run() {
	for {
		var step func()
		select {
		case <-r.stream.Ready():
			step = func() { r.deliver() }
		case <-r.pool.Ready():
			step = r.pool.Deliver
		case <-r.closing:
			return
		}
		r.mutex.Lock()
		step()
		r.mutex.Unlock()
		r.progress.Broadcast()
	}
}

// deliver takes one batch of events, and returns the time up to which that is everything.
func (r *Recorder) deliver() uint64 {
	until, err := r.stream.Deliver(&interleaver{collector: r.collector, pool: r.pool})
	if err != nil {
		r.warnOpenWindows("some events were lost to an error in kprof: %v", err)
	}
	// A large batch takes long, and work that has finished meanwhile must not be taken for stuck.
	r.pool.Deliver()
	r.collector.resolver.Advance(until)
	return until
}

// interleaver takes the workers' results in the course of a large batch. Until the binaries of a storm's samples have been
// taken, no unwind rules are installed, and every new sample brings a copy of its stack.
type interleaver struct {
	*collector
	pool    *workers.Pool
	samples int
}

// Sample is part of event.Handler.
func (i *interleaver) Sample(sample *event.Sample) {
	const samplesPerTurn = 128
	i.samples++
	if i.samples%samplesPerTurn == 0 {
		i.pool.Deliver()
	}
	i.collector.Sample(sample)
}

// warnOpenWindows is for what concerns the stream as a whole. Before the first window, that holds for all of them.
func (r *Recorder) warnOpenWindows(format string, args ...any) {
	sets := []*warning.Set{&r.standing}
	if r.collector != nil && len(r.collector.windows) > 0 {
		sets = nil
		for _, w := range r.collector.windows {
			sets = append(sets, &w.warnings)
		}
	}
	r.log.Into(sets...)(format, args...)
}

// Done is closed when all of Config.Sampler.PIDs and TIDs have ended. With none, it never is.
func (r *Recorder) Done() <-chan struct{} {
	if r.targets == nil {
		return nil
	}
	return r.targets.Done()
}

// Stop ends the open windows now and closes the Recorder, so that nothing is sampled while Window.End names their frames.
func (r *Recorder) Stop() {
	r.mutex.Lock()
	if !r.closed {
		r.stream.Stop()
		r.finish(r.clock.Now(), r.collector.windows...)
	}
	r.mutex.Unlock()
	r.Close()
}

// Close stops sampling. Windows that are still open miss what was not read yet.
func (r *Recorder) Close() {
	r.mutex.Lock()
	wasClosed := r.closed
	r.closed = true
	r.mutex.Unlock()
	if wasClosed {
		return
	}
	r.progress.Broadcast()
	close(r.closing)
	r.running.Wait()
	r.stream.Close()
	if r.targets != nil {
		r.targets.Close()
	}
}
