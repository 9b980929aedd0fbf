package resolve

import (
	"github.com/kprof/kprof/internal/process"
	"github.com/kprof/kprof/internal/runtimes/python"
	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/unwind"
)

// PythonStream is a Stream that can walk Python's frames. sampler.Sampler describes the methods.
type PythonStream interface {
	OnPythonCode(describe func(id uint64, code *event.PythonCode)) (interval uint64)
	AddPython(pid uint32, runtime uint64, layout *event.PythonLayout) error
	RemovePython(pid uint32)
	ReadWaiting(sample *event.Sample, read func(python.Memory)) bool
}

// pythons knows which processes run Python, and tells the stream.
type pythons struct {
	stream    PythonStream // nil if Python's frames are not wanted
	processes map[uint32]*pythonProcess
	codes     pythonCodes

	// These slices are scratch space for the current stack.
	runs            []python.Run
	frames, natives []*Location
}

// pythonProcess is an interpreter at one address, which a process shares with the children that it forks.
type pythonProcess struct {
	python.Process
	binary *binary
}

func newPythons(config *Config, all *locations) *pythons {
	p := &pythons{processes: map[uint32]*pythonProcess{}, codes: pythonCodes{runtimeCode: newRuntimeCode(all, schema.MappingPython), clock: config.Clock}}
	if stream, ok := config.Stream.(PythonStream); ok && !config.NoRuntimes {
		p.stream = stream
		p.codes.interval = stream.OnPythonCode(p.codes.describe)
	}
	return p
}

func (p *pythons) add(pid uint32, running *pythonProcess) error {
	p.processes[pid] = running
	return p.stream.AddPython(pid, running.Address, &running.Layout)
}

func (p *pythons) remove(pid uint32) {
	if p.processes[pid] != nil {
		delete(p.processes, pid)
		p.stream.RemovePython(pid)
	}
}

// applyToPython follows interpreters into children, and looks at a new one before its first sample would show it.
func (r *Resolver) applyToPython(e *event.SideBand) {
	switch {
	case r.python.stream == nil:
	case e.Kind == event.Fork && r.python.processes[e.Parent] != nil:
		if r.python.add(e.PID, r.python.processes[e.Parent]) != nil {
			r.python.remove(e.PID) // it is tried again, with a warning, if it is ever sampled
		}
	case e.Kind == event.Map && python.HasUsualName(e.Name):
		r.lookForPython(r.tracker.Process(e.PID, e.PID), e.Start, e.End)
	}
}

// prefetchPython looks for an interpreter in a process that was already running, once its mappings have been read.
func (r *Resolver) prefetchPython(p *process.Process) {
	if r.python.stream == nil {
		return
	}
	view := p.View()
	if _, job := r.tracker.Find(&view, 0); job != nil {
		job.Then(func() { r.prefetchPython(p) })
		return
	}
	for mapping := range view.All() {
		if python.HasUsualName(mapping.Path) {
			r.lookForPython(p, mapping.Start, mapping.End)
		}
	}
}

// lookForPython adds a process if a range of its code is an interpreter's.
func (r *Resolver) lookForPython(p *process.Process, start, end uint64) {
	// The first page of a mapping may show the end of another segment.
	const pastFirstPage = 64 << 10
	view, at := p.View(), unwind.Frame{Address: start + pastFirstPage}
	if p.Retired() || at.Address >= end {
		return
	}
	mapping, job := r.tracker.Find(&view, at.Address)
	var held contents
	if mapping != nil {
		held, job = r.user.contentsOf(p, mapping)
	}
	if job != nil {
		job.Then(func() { r.lookForPython(p, start, end) })
	} else if b := held.binary; b != nil && b.python != nil && b.python.Unknown == nil {
		if inFile, ok := b.file.Address(at.Address - mapping.Start + mapping.Offset); ok && r.python.add(p.PID, b.pythonAt(at.Address-inFile)) != nil {
			r.python.remove(p.PID)
		}
	}
}

// pythonAt describes the binary's interpreter in a process where its addresses are moved by bias.
func (b *binary) pythonAt(bias uint64) *pythonProcess {
	return &pythonProcess{python.Process{Interpreter: b.python, Address: b.python.Runtime + bias}, b}
}

// pythonOf returns the interpreter of a sample whose native frames are in r.walk, or nil. It adds one that those frames show.
func (r *Resolver) pythonOf(q *request) *pythonProcess {
	if !r.user.hasPython || r.python.stream == nil {
		return nil
	}
	known := r.python.processes[q.sample.PID]
	if known != nil && known.Address == q.sample.Python.Runtime {
		return known
	}
	for i, frame := range r.walk.frames {
		b, _ := frame.symbolizer.(*binary)
		if b == nil || b.python == nil {
			continue
		}
		if b.python.Unknown != nil {
			if !b.saidOfPython {
				b.warn("%s is %v, so it has only native frames; kprof reads Python %s", b.file.Name, b.python.Unknown, python.Releases)
			}
			b.saidOfPython = true
			return nil
		}
		bias := r.walk.addresses[i].Address - frame.address
		if known != nil && known.binary == b && known.Address == b.python.Runtime+bias {
			return known
		}
		seen := b.pythonAt(bias)
		if !q.process.Retired() {
			if err := r.python.add(q.sample.PID, seen); err != nil {
				b.warn("some processes of %s have only native frames, since kprof follows no more of Python's at once (%v); choose fewer with -p or --cgroup", b.file.Name, err)
			}
		}
		return seen
	}
	return nil
}
