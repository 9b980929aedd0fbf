// Package resolve turns one sample's addresses into interned Locations, and later Locations into named frames.
// It never waits: a sample that needs a file opened or /proc read is parked until a worker has done that.
package resolve

import (
	"iter"

	"github.com/kprof/kprof/internal/base/warning"
	"github.com/kprof/kprof/internal/base/workers"
	"github.com/kprof/kprof/internal/objfile/debugfile"
	"github.com/kprof/kprof/internal/process"
	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/symtab/kernel"
	"github.com/kprof/kprof/internal/unwind"
	"github.com/kprof/kprof/internal/unwind/rulecache"
)

// Config is everything outside the stream that resolving draws on.
type Config struct {
	Machine event.Machine
	Clock   event.Clock
	Host    process.Host
	Stream  Stream
	CPUs    int
	// Kernel is nil if its addresses are hidden. BPFFunctions yields the address and size of loaded BPF code, and may be nil.
	Kernel       *kernel.Table
	BPFFunctions iter.Seq2[uint64, uint64]

	// Finder is copied for each binary. Its Mapper must be set.
	Finder  debugfile.Finder
	NoLines bool
	// NoRuntimes leaves the functions of Python and Java unnamed.
	NoRuntimes bool
	Pool       *workers.Pool
	Log        *warning.Log
}

// Stream is what a Resolver asks of the source of its samples.
type Stream interface {
	rulecache.Store
	// Hurry asks for the next events soon.
	Hurry()
	// ReadStack returns the stack bytes of a thread that was not running, or nil. It is called on workers.
	ReadStack(*event.Sample) []byte
}

// Stack is a resolved sample.
type Stack struct {
	Comm      string      // of the process
	Locations []*Location // leaf first, and never empty
	// HasUser says that the thread had a user stack, and Outcome how its walk ended.
	HasUser bool
	Outcome unwind.Outcome
	// Failure says why the process's mappings could not be read, if that cut the stack short.
	Failure error
}

// Done takes a sample and its stack, which are valid only during the call.
type Done func(*event.Sample, *Stack)

// Resolver is for the goroutine that owns Config.Pool.
type Resolver struct {
	config    Config
	locations *locations
	tracker   *process.Tracker
	kernel    *kernelCode
	user      *userCode
	python    *pythons
	rules     *rulecache.Cache
	processes map[*process.Process]*processState
	parking   parking

	walk      userWalk
	current   request
	trimmedAt uint64
}

// New returns a Resolver that knows no process yet.
func New(config Config) *Resolver {
	r := &Resolver{config: config, locations: newLocations(), processes: map[*process.Process]*processState{}, rules: rulecache.New(config.Stream, config.CPUs)}
	r.tracker = process.NewTracker(config.Host, config.Clock, config.Pool, process.Hooks{
		Replaced: func(p *process.Process, start, end uint64) {
			if state := r.processes[p]; state != nil {
				r.rules.Replaced(&state.rules, start, end, config.Clock.Now())
			}
		},
		Retired: func(p *process.Process) {
			r.python.remove(p.PID)
			if state := r.processes[p]; state != nil {
				r.rules.Drop(&state.rules)
				delete(r.processes, p)
			}
		},
		Closed: func(file *process.File) { delete(r.user.binaries, file) },
		Hurry:  config.Stream.Hurry,
	})
	r.kernel, r.user = newKernelCode(&r.config, r.locations), newUserCode(&r.config, r.tracker, r.locations)
	r.walk = userWalk{walker: unwind.Walker{Arch: config.Machine.Arch, AddressMask: config.Machine.AddressMask}, user: r.user}
	r.walk.walker.MayBeReturn = r.walk.mayBeReturn
	r.walk.walker.StackPointer = &r.walk.stackPointer
	r.python = newPythons(&r.config, r.locations)
	return r
}

// Prefetch begins to read a process's mappings, in case it ends before its first samples are read.
func (r *Resolver) Prefetch(pid uint32) {
	view := r.tracker.Process(pid, pid).View()
	r.tracker.Find(&view, 0)
	r.prefetchPython(view.Process)
}

// Apply takes side-band events, in time order with the samples.
func (r *Resolver) Apply(e *event.SideBand) {
	r.tracker.Apply(e)
	r.kernel.apply(e)
	r.applyToPython(e)
}

// Advance says that every event up to a time has been given.
func (r *Resolver) Advance(until uint64) {
	r.tracker.Advance(until)
	r.parking.keepWithinBounds()
}

// Truncated is the root of a stack that could not be followed to its end.
func (r *Resolver) Truncated() *Location { return r.locations.truncated }
