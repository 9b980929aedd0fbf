package resolve

import (
	"github.com/kprof/kprof/internal/base/deadline"
	"github.com/kprof/kprof/internal/base/workers"
	"github.com/kprof/kprof/internal/pprofout"
	"github.com/kprof/kprof/internal/runtimes/hotspot"
	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/unwind"
)

// unknownJava stands for a frame in a JVM's code that could not be read.
const unknownJava = "[unknown Java code]"

// javaWalk is the Java part of a userWalk. Following Java frames reads the JVM's memory, so a worker does it.
// The sample is parked at each run of them, and then walked again with the runs that are known.
type javaWalk struct {
	runs []hotspot.Result
	// mayHandOver says that there are registers to go on from, and met that the stack has Java frames.
	mayHandOver, met bool
	// asks says that the walk has stopped for want of the run that begins at these registers.
	asks      bool
	registers unwind.Registers
}

// javaBatch is the samples of one JVM that a worker will follow together, which lets them share their reads.
type javaBatch struct {
	job      *workers.Job
	requests []*request
	queries  []hotspot.Query
}

// walkCopy follows a copied stack through native code and Java in turn.
func (w *userWalk) walkCopy(sample *event.Sample) unwind.Outcome {
	java := &w.java
	java.mayHandOver = !w.user.config.NoRuntimes
	for registers := &sample.Registers; ; {
		before := len(w.frames)
		count, outcome := w.walker.Walk(*registers, sample.Stack, w.visit, unwind.MaxFrames-before)
		w.truncate(before + count)
		if outcome != unwind.HandedOver {
			java.mayHandOver = false
			return outcome
		}
		java.met = true
		if len(java.runs) == 0 {
			java.asks = true
			return outcome
		}
		run := &java.runs[0]
		registers, java.runs = &run.Caller, java.runs[1:]
		for _, place := range run.Places {
			w.addresses, w.frames = append(w.addresses, unwind.Frame{}), append(w.frames, userFrame{Location: w.user.javaLocation(w.process.jvm, place)})
		}
		if run.Outcome != unwind.Complete {
			if len(w.frames) == 0 {
				w.addresses, w.frames = append(w.addresses, unwind.Frame{}), append(w.frames, userFrame{Location: w.user.java.at(unknownJava, "", 0, 0)})
			}
			return run.Outcome
		}
	}
}

// javaFrame returns false if an address of generated code is not a JVM's, or if that is not known until waitFor has settled.
func (w *userWalk) javaFrame(at unwind.Frame) (userFrame, bool) {
	if !w.java.mayHandOver {
		return userFrame{}, false
	}
	var vm *hotspot.VM
	vm, w.waitFor = w.user.findJVM(w.process, w.view)
	return userFrame{site: unwind.Site{HandOver: &w.java.registers}}, vm != nil && vm.Contains(at.Address)
}

func (u *userCode) javaLocation(j *jvm, place *hotspot.Place) *Location {
	if known := j.places[place]; known != nil {
		return known
	}
	if j.places == nil || len(j.places) == maxCached {
		j.places = map[*hotspot.Place]*Location{}
	}
	frame := &pprofout.Frame{Mapping: u.java.mapping}
	for _, l := range place.Lines {
		if u.config.NoLines {
			l.File, l.Line, l.StartLine = "", 0, 0
		}
		frame.Lines = append(frame.Lines, pprofout.Line{Name: l.Function, SystemName: l.Function, File: l.File, Line: l.Line, StartLine: l.StartLine})
	}
	if l := frame.Lines[0]; len(frame.Lines) == 1 {
		j.places[place] = u.java.at(l.Name, l.File, l.Line, l.StartLine)
	} else {
		j.places[place] = u.locations.add(Location{Kind: Runtime, mapping: u.java.mapping, symbolizer: u.java, frame: frame})
	}
	return j.places[place]
}

// askJVM parks a sample until a worker has followed the Java frames at which its walk stopped.
func (r *Resolver) askJVM(q *request) {
	j, pid := q.process.jvm, q.process.PID
	if j.next == nil || !j.next.job.Pending() {
		j.next = &javaBatch{job: r.config.Pool.NewJob()}
		// The job starts later, so that the other samples that were drained with this one can join its batch.
		r.config.Pool.Later(func() { r.followJava(j, pid) })
	}
	batch, known := j.next, len(q.javaRuns)
	query := hotspot.Query{Time: q.sample.Time, Registers: r.walk.java.registers, Stack: q.sample.Stack, Limit: unwind.MaxFrames - len(r.walk.frames)}
	batch.requests, batch.queries = append(batch.requests, q), append(batch.queries, query)
	r.parking.wait(q, batch.job, func() {
		if len(q.javaRuns) == known {
			q.javaRuns = append(q.javaRuns, hotspot.Result{Outcome: unwind.NoMemory})
		}
		r.unwind(q)
	})
}

// followJava gives the next batch to a worker, unless one is busy with this JVM.
func (r *Resolver) followJava(j *jvm, pid uint32) {
	batch, vm, guard := j.next, j.vm, &r.config.Finder.Mapper.Guard
	if j.busy || batch == nil {
		return
	}
	j.busy, j.next = true, nil
	r.config.Pool.Run(func() func() {
		// While a call is stuck the guard refuses the next, so the VM is never used twice at once.
		results, _ := deadline.Run(guard, deadline.Subject{Process: pid}, func() ([]hotspot.Result, error) { return vm.Unwind(batch.queries), nil })
		return func() {
			if batch.job.Pending() {
				for i, result := range results {
					batch.requests[i].javaRuns = append(batch.requests[i].javaRuns, result)
				}
				batch.job.Settle()
			}
			j.busy = false
			r.followJava(j, pid)
		}
	})
}
