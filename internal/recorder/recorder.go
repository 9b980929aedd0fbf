// Package recorder runs the stages from the sampler to a profile, and cuts time into windows.
package recorder

import (
	"errors"
	"runtime"
	"sync"
	"time"

	"github.com/kprof/kprof/internal/objfile/debugfile"
	"github.com/kprof/kprof/internal/process/cgroup"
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
	// Warn may be called from any goroutine, but from one at a time. It gets each warning once.
	Warn func(format string, args ...any)
}

// The buffers are read often at first, to catch what ends soon and to teach the kernel early.
const firstPoll, usualPoll = 10 * time.Millisecond, 100 * time.Millisecond

// Recorder samples from Start until Close. Goroutines may share it.
type Recorder struct {
	config   Config
	warnings *warnings
	targets  *targetWatch
	namer    *namer

	mutex     sync.Mutex // guards what follows
	sampler   *sampler.Sampler
	collector *collector
	closed    bool
	polling   sync.WaitGroup
}

// Open does everything that can fail, and takes no sample yet.
func Open(config Config) (*Recorder, error) {
	r := &Recorder{config: config, warnings: newWarnings(config.Warn)}
	config.Sampler.Warn = r.warnOfSampler
	var err error
	if r.targets, err = watchTargets(config.Sampler.PIDs); err != nil {
		return nil, err
	}
	// The sampler comes first, so that no module is loaded unseen after kallsyms is read.
	if r.sampler, err = sampler.Open(config.Sampler); err != nil {
		r.targets.close()
		return nil, err
	}
	runtime.GC() // the symbols can then have the room that BTF took
	kernel, err := r.loadKernel()
	if err != nil {
		r.Close()
		return nil, err
	}
	r.namer = newNamer(&r.config, kernel, r.warnings)
	r.collector = newCollector(&r.config, r.sampler, kernel, cgroup.NewResolver(), r.warnings)
	return r, nil
}

// What the sampler says as it opens holds for the whole recording. Anything later belongs to the windows that are open.
func (r *Recorder) warnOfSampler(format string, args ...any) {
	sets := []*warningSet{&r.warnings.standing}
	if r.collector != nil {
		sets = nil
		for _, w := range r.collector.windows {
			sets = append(sets, &w.warnings)
		}
	}
	r.warnings.add(warningf(format, args...), sets...)
}

// loadKernel returns nil if the kernel hides its addresses: the user frames are still worth having.
func (r *Recorder) loadKernel() (*kernel.Table, error) {
	options := r.config.Kernel
	options.Live, options.Warn, options.NoLines, options.DebugDirs = true, r.warnings.into(&r.warnings.standing), r.config.NoLines, r.config.DebugDirs
	options.Servers = r.config.Servers
	symbols, err := kernel.Load(options)
	if errors.Is(err, kernel.ErrHiddenAddresses) {
		options.Warn("kernel frames will have no names: %v", err)
		return nil, nil
	}
	return symbols, err
}

// Start begins sampling, and the first window.
func (r *Recorder) Start() (*Window, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if err := r.sampler.Start(); err != nil {
		return nil, err
	}
	window := r.begin(event.Now())
	r.sampler.SweepWaits()
	r.polling.Go(r.poll)
	return window, nil
}

func (r *Recorder) poll() {
	for interval := firstPoll; ; interval = min(2*interval, usualPoll) {
		r.sampler.Wait(interval)
		r.mutex.Lock()
		if r.closed {
			r.mutex.Unlock()
			return
		}
		if r.drain(); r.collector.teacher.takeUrgent() {
			interval = firstPoll / 2
		}
		r.mutex.Unlock()
	}
}

func (r *Recorder) drain() {
	r.sampler.Drain(r.collector)
	r.collector.tracker.Expire(event.Now())
}

// Done is closed when all the processes in Config.Sampler.PIDs have ended. With none, it never is.
func (r *Recorder) Done() <-chan struct{} { return r.targets.done }

// Close stops sampling. Windows that are still open are dropped.
func (r *Recorder) Close() {
	r.mutex.Lock()
	wasClosed := r.closed
	r.closed = true
	r.mutex.Unlock()
	if !wasClosed {
		r.sampler.Interrupt()
		r.polling.Wait()
		r.sampler.Close()
		r.targets.close()
	}
}
