package resolve

import (
	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/base/deadline"
	"github.com/kprof/kprof/internal/process"
	"github.com/kprof/kprof/internal/runtimes/hotspot"
	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/unwind"
	"github.com/kprof/kprof/internal/unwind/rulecache"
)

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
	r.offerRules(q)
	r.addPython(q, interpreter)
	r.finish(q)
}

// offerRules tells the rule cache of a stack that the kernel left to Go, whose frames are in r.walk.
// Java's frames have no rules that the kernel could follow.
func (r *Resolver) offerRules(q *request) {
	sample, p := q.sample, q.process
	kernelFinished := sample.UserStack == event.Unwound || sample.UserStack == event.TooDeep
	if sample.Space == 0 || kernelFinished || r.walk.java.met || p.Retired() {
		return
	}
	blockAt := func(address uint64) (*rulecache.Block, rulecache.Guard) { return r.user.blockAt(p, address) }
	urgent := r.rules.Missed(&p.rules, rulecache.Miss{Time: sample.Time, Frames: r.walk.addresses, Outcome: q.stack.Outcome, BlockAt: blockAt})
	if urgent {
		r.config.Stream.Hurry()
	}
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
