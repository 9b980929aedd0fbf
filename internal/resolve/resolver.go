// Package resolve turns one sample's addresses into interned Locations, and later Locations into named frames.
// It never waits: a sample that needs a file opened or /proc read is parked until a worker has done that.
package resolve

import (
	"iter"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/base/deadline"
	"github.com/kprof/kprof/internal/base/warning"
	"github.com/kprof/kprof/internal/base/workers"
	"github.com/kprof/kprof/internal/objfile/debugfile"
	"github.com/kprof/kprof/internal/process"
	"github.com/kprof/kprof/internal/runtimes/hotspot"
	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/schema"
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

// request is a sample on its way to a Stack, with the state of its process as it was when the sample was taken.
type request struct {
	sample  *event.Sample
	stack   Stack
	done    Done
	process *processState
	view    process.View
	trusted int  // how many of the frames that the kernel unwound are right
	cut     bool // the kernel's stack is not complete
	parked  bool

	javaRuns      []hotspot.Result // the runs of Java frames that a worker has followed so far
	waitingPython *waitingPython   // set once a worker has read the Python frames of a thread that was not running

	ticket uint64 // numbers the parked requests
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
	r.walk.walker.StackPointer, r.python = &r.walk.stackPointer, newPythons(&r.config, r.locations)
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

// Interruption says which of a sample's kernel frames are an interrupt's. Where addresses are hidden, it goes by the stream's hints.
func (r *Resolver) Interruption(sample *event.Sample) schema.Interruption {
	if r.kernel.table != nil {
		return schema.InterruptionOf(r.kernel.stack(sample))
	}
	switch {
	case sample.Context != nil && sample.Context.Softirq != "":
		return schema.Interruption{Context: schema.ContextSoftirq, Frames: 1}
	case sample.InInterrupt || sample.Idle:
		return schema.Interruption{Context: schema.ContextHardirq, Frames: 1}
	}
	return schema.Interruption{}
}

// InterruptFrames returns the stack of the interrupt that a sample was taken in, without what it stopped.
// It returns nil if the sample is of the thread's own doing.
func (r *Resolver) InterruptFrames(sample *event.Sample) (locations []*Location) {
	count := r.Interruption(sample).Frames
	frames := r.kernel.stack(sample)
	// If the stack was cut before the interrupt's entry, the hint still holds.
	if count == 0 && sample.InInterrupt && (sample.Context == nil || sample.Context.Softirq == "") {
		count = len(frames)
	}
	for _, frame := range frames[:min(count, len(frames))] {
		locations = append(locations, frame.Location)
	}
	return locations
}

// Resolve calls done once with a sample's stack: at once, or from a later call of Advance or of the pool's Deliver.
func (r *Resolver) Resolve(sample *event.Sample, done Done) {
	q := &r.current
	*q = request{sample: sample, done: done, stack: Stack{Locations: q.stack.Locations[:0], HasUser: sample.UserStack != event.NoUserStack}}
	q.cut = sample.LeafOnly || len(sample.Kernel) >= r.config.Machine.MaxKernelFrames
	for _, frame := range r.kernel.stack(sample) {
		q.stack.Locations = append(q.stack.Locations, frame.Location)
	}
	if sample.PID != 0 {
		r.findProcess(q)
	}
	if q.stack.Comm == "" {
		q.stack.Comm = unix.ByteSliceToString(sample.Comm[:])
	}

	switch {
	case !q.stack.HasUser || q.process == nil:
		r.finish(q)
	case sample.UserStack == event.NotRunning:
		r.readStack(r.parking.admit(q))
	default:
		r.unwind(q)
	}
}

func (r *Resolver) findProcess(q *request) {
	sample := q.sample
	p, leader := r.tracker.Process(sample.PID, sample.TID), sample.LeaderComm[:]
	if sample.PID == sample.TID {
		leader = sample.Comm[:]
	}
	q.stack.Comm = r.tracker.Comm(p, leader)
	if !q.stack.HasUser {
		return
	}
	if q.process = r.processes[p]; q.process == nil {
		q.process = &processState{Process: p}
		r.processes[p] = q.process
	}
	q.view, q.trusted = p.View(), len(sample.User)
	if sample.Space != 0 {
		q.trusted = q.process.rules.Trusted(sample.User, sample.Time)
		r.rules.Seen(&q.process.rules, sample.Space, sample.Time)
	}
}

// readStack has a worker read the stack of a thread that is not running, and then unwinds it.
func (r *Resolver) readStack(q *request) {
	sample, stream, guard := *q.sample, r.config.Stream, &r.config.Finder.Mapper.Guard
	var read []byte
	job := r.config.Pool.Go(func() func() {
		stack, _ := deadline.Run(guard, deadline.Subject{Process: sample.PID}, func() ([]byte, error) { return stream.ReadStack(&sample), nil })
		return func() { read = stack }
	})
	r.parking.wait(q, job, func() {
		q.sample.Stack.Bytes = read
		r.unwind(q)
	})
}

// unwind adds the user frames, or parks the sample if one of them cannot be looked up yet.
func (r *Resolver) unwind(q *request) {
	sample, w := q.sample, &r.walk
	w.java = javaWalk{runs: q.javaRuns}
	q.stack.Outcome = w.run(q.process, &q.view, sample, q.trusted)
	if w.java.asks {
		r.askJVM(r.parking.admit(q))
		return
	}
	if w.waitFor != nil {
		parked := r.parking.admit(q)
		r.parking.wait(parked, w.waitFor, func() { r.unwind(parked) })
		return
	}
	interpreter := r.pythonOf(q)
	if r.parkForPython(q, interpreter) {
		return
	}
	for _, frame := range w.frames {
		q.stack.Locations = append(q.stack.Locations, frame.Location)
	}
	if len(w.frames) == 0 {
		q.stack.Locations = append(q.stack.Locations, r.locations.unknown)
	}
	if q.stack.Outcome != unwind.Complete {
		q.cut, q.stack.Failure = true, q.view.Failure()
	}
	if p := q.process; sample.Space != 0 && !w.java.met && sample.UserStack != event.Unwound && sample.UserStack != event.TooDeep && !p.Retired() {
		blockAt := func(address uint64) (*rulecache.Block, rulecache.Guard) { return r.user.blockAt(p, address) }
		if r.rules.Missed(&p.rules, rulecache.Miss{Time: sample.Time, Frames: w.addresses, Outcome: q.stack.Outcome, BlockAt: blockAt}) {
			r.config.Stream.Hurry()
		}
	}
	r.addPython(q, interpreter)
	r.finish(q)
}

func (r *Resolver) finish(q *request) {
	if len(q.stack.Locations) == 0 {
		// It ran in user mode outside kprof's PID namespace, where nothing can be opened.
		q.stack.Locations, q.cut = append(q.stack.Locations, r.locations.unknown), true
	}
	if q.cut {
		q.stack.Locations = append(q.stack.Locations, r.locations.truncated)
	}
	q.done(q.sample, &q.stack)
	if q.parked {
		r.parking.release(q)
	}
}
