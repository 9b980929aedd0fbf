package resolve

import (
	"slices"

	"github.com/kprof/kprof/internal/base/deadline"
	"github.com/kprof/kprof/internal/runtimes/python"
	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/unwind"
)

// waitingPython is the frames of a thread that was not running, as they were read from outside.
type waitingPython struct {
	stack event.PythonStack
	codes []*python.Code
}

// parkForPython has a worker read the Python frames of a thread that is not running, if it may have any, and reports whether it did.
func (r *Resolver) parkForPython(q *request, running *pythonProcess) bool {
	if running == nil || q.sample.UserStack != event.NotRunning || q.waitingPython != nil {
		return false
	}
	sample, stream, guard := *q.sample, r.python.stream, &r.config.Finder.Mapper.Guard
	// A thread that has run since, or a process that does not answer, leaves a stack that is cut before its first Python frame.
	unread := waitingPython{stack: event.PythonStack{Runtime: running.Address}}
	result := unread
	job := r.config.Pool.Go(func() func() {
		read, err := deadline.Run(guard, deadline.Subject{Process: sample.PID}, func() (read waitingPython, _ error) {
			if !stream.ReadWaiting(&sample, func(memory python.Memory) { read.stack, read.codes = running.ReadThread(memory, sample.ThreadPointer) }) {
				return unread, nil
			}
			return read, nil
		})
		return func() {
			if err == nil {
				result = read
			}
		}
	})
	r.parking.wait(q, job, func() {
		q.waitingPython, q.sample.Python = new(result), result.stack
		r.unwind(q)
	})
	return true
}

// addPython puts a sample's Python frames between its native ones, which are those of r.walk and the last of its stack.
func (r *Resolver) addPython(q *request, running *pythonProcess) {
	p, w, stack := r.python, &r.walk, q.sample.Python
	if running == nil || stack.Runtime != running.Address || len(w.frames) == 0 || w.java.met {
		return
	}
	p.locate(&stack, q.waitingPython)
	native := python.Native{
		StackPointers: w.stackPointers[:len(w.frames)], Complete: q.stack.Outcome == unwind.Complete,
		Evaluates: func(i int) bool { return running.evaluates(w.frames[i:]) },
	}
	copy(native.StackPointers, stack.StackPointers[:min(q.trusted, len(stack.StackPointers))])
	var placed int
	p.runs, placed = python.Place(p.runs[:0], running.Layout.Minor, &stack, &native)

	first := len(q.stack.Locations) - len(w.frames)
	p.natives = append(p.natives[:0], q.stack.Locations[first:]...)
	locations, taken := q.stack.Locations[:first], 0
	for _, run := range p.runs {
		locations, taken = appendShown(append(locations, p.natives[taken:run.Host]...), p.frames[run.From:run.To]), run.Host
	}
	// Past the last frame of a stack that was cut, native frames would pass for its callers.
	if stack.Complete || placed < len(stack.Frames) || len(p.runs) == 0 {
		locations = append(locations, p.natives[taken:]...)
	}
	// Where the native walk stopped early, Python's frames go on, after one that stands for those that are missing.
	if rest := p.frames[placed:]; !native.Complete && slices.ContainsFunc(rest, func(l *Location) bool { return l != nil }) {
		locations = appendShown(append(locations, r.locations.unknown), rest)
	}
	if len(locations) == 0 {
		locations = append(locations, p.natives[0])
	}
	q.stack.Locations = locations
	if native.Complete && (!stack.Complete || placed < len(stack.Frames)) {
		q.cut, q.stack.Outcome = true, unwind.PythonUnread
	}
}

// locate sets p.frames to the location of each frame, or nil for an entry. It cuts the stack at code that is unknown.
func (p *pythons) locate(stack *event.PythonStack, waiting *waitingPython) {
	p.frames = p.frames[:0]
	for i, frame := range stack.Frames {
		var location *Location
		known := true
		switch {
		case frame.Code == 0:
		case waiting != nil:
			location = p.codes.inCode(waiting.codes[frame.Code-1], frame.Position)
		default:
			location, known = p.codes.ofFrame(frame)
		}
		if !known {
			stack.Frames, stack.Complete = stack.Frames[:i], false
			return
		}
		p.frames = append(p.frames, location)
	}
}

func appendShown(stack, frames []*Location) []*Location {
	for _, location := range frames {
		if location != nil {
			stack = append(stack, location)
		}
	}
	return stack
}

// evaluates reports whether the first of some frames is one of the interpreter's evaluator.
func (p *pythonProcess) evaluates(frames []userFrame) bool {
	if frames[0].symbolizer != p.binary {
		return false
	}
	var caller uint64
	if len(frames) > 1 && frames[1].symbolizer == p.binary {
		caller = frames[1].instruction
	}
	return p.Evaluates(frames[0].instruction, caller)
}
