// Package process knows what runs and what it has mapped, as of the last side-band event, and keeps those files open.
// It never waits: what has to be read is read on a worker, and a lookup that needs it returns that worker's job.
package process

import (
	"bytes"
	"time"

	"github.com/kprof/kprof/internal/base/workers"
	"github.com/kprof/kprof/internal/sampler/event"
)

const (
	// Samples still come while a process tears itself down, after the kernel has reported its exit.
	exitGrace = uint64(time.Second)
	// The kernel reports no munmap, so once a process has this many mappings, the Host is asked which are still there.
	fewestToPrune = 4096
)

// Process is one program run by one process: exec makes a new one.
type Process struct {
	Lineage

	comm    string
	mapped  *mappings // what side-band events have reported since earlier was made
	earlier *snapshot // what was mapped before that; nil if nothing was

	pruneAt      int  // how many mappings it was last seen to have
	replacesCode bool // it has put other code where some was
	retired      bool
}

// Hooks tell a Tracker's user what it must forget. All are required.
type Hooks struct {
	// Retired is called when a Process will not be returned again.
	Retired func(*Process)
	// Replaced is called when other code takes the place of some.
	Replaced func(p *Process, start, end uint64)
	// Closed is called when no process has mapped a file for a while.
	Closed func(*File)
	// Hurry asks for Advance to be called soon.
	Hurry func()
}

// Tracker is for the goroutine that owns its pool of workers.
type Tracker struct {
	host      Host
	isSaved   bool // host is a SavedHost
	clock     event.Clock
	pool      *workers.Pool
	hooks     Hooks
	processes map[uint32]*Process
	exited    []exit
	readings  []reading
	files     fileCache
}

type exit struct {
	process *Process
	at      uint64
}

// NewTracker returns a Tracker that knows no process yet.
func NewTracker(host Host, clock event.Clock, pool *workers.Pool, hooks Hooks) *Tracker {
	_, isSaved := host.(SavedHost)
	return &Tracker{host: host, isSaved: isSaved, clock: clock, pool: pool, hooks: hooks, processes: map[uint32]*Process{}, files: newFileCache()}
}

// Apply takes side-band events in time order, and passes over those that are not about processes.
func (t *Tracker) Apply(e *event.SideBand) {
	switch e.Kind {
	case event.Fork:
		t.put(t.fork(e.PID, e.Parent))
	case event.Exec:
		t.put(&Process{Lineage: Lineage{PID: e.PID, Ancestors: t.process(e.PID).Ancestors}, comm: e.Name})
	case event.Rename:
		t.process(e.PID).comm = e.Name
	case event.Map:
		t.addMapping(t.process(e.PID), NewMapping(e.Region, e.Name, e.Time))
	case event.Exit:
		t.exited = append(t.exited, exit{t.process(e.PID), e.Time})
	case event.MapGap:
		for _, p := range t.processes {
			p.doubtMappings()
		}
	case event.Gap:
		// Any process may now run another program, so everything is read again.
		for _, p := range t.processes {
			t.retire(p)
		}
	}
}

func (t *Tracker) newProcess(pid uint32) *Process {
	p := &Process{Lineage: Lineage{PID: pid}}
	if !t.isSaved {
		p.earlier = &snapshot{of: p}
	}
	return p
}

func (t *Tracker) fork(pid, parentPID uint32) *Process {
	if parentPID == 0 {
		return t.newProcess(pid)
	}
	child := *t.process(parentPID)
	copy(child.Ancestors[1:], child.Ancestors[:])
	child.PID, child.Thread, child.Ancestors[0] = pid, 0, parentPID
	return &child
}

func (t *Tracker) put(p *Process) {
	if old := t.processes[p.PID]; old != nil {
		t.retire(old)
	}
	t.processes[p.PID] = p
}

func (t *Tracker) retire(p *Process) {
	p.retired = true
	delete(t.processes, p.PID)
	t.hooks.Retired(p)
}

func (t *Tracker) process(pid uint32) *Process {
	p := t.processes[pid]
	if p == nil {
		p = t.newProcess(pid)
		t.processes[pid] = p
	}
	return p
}

// Process returns the process that a thread was seen to run in.
func (t *Tracker) Process(pid, tid uint32) *Process {
	p := t.process(pid)
	p.Thread = tid
	return p
}

// Retired reports whether the process has ended, or now runs another program.
func (p *Process) Retired() bool { return p.retired }

// Comm returns a process's name, or "" if it ended before that could be read.
// seen is the name that its first thread was just seen to have, which may be empty and may end in NULs.
func (t *Tracker) Comm(p *Process, seen []byte) string {
	seen, _, _ = bytes.Cut(seen, []byte{0})
	if len(seen) > 0 && p.comm != string(seen) {
		p.comm = string(seen)
	} else if p.comm == "" {
		p.comm = t.host.Comm(p.PID)
	}
	return p.comm
}

func (t *Tracker) addMapping(p *Process, mapping Mapping) {
	if old := p.mapped.find(mapping.Start); old != nil && mapping.End <= old.End && old.IsAnonymous() && mapping.IsAnonymous() {
		return
	}
	replaces := func(list *mappings) bool {
		for old := range list.overlapping(mapping.Start, mapping.End) {
			// A file of the same name and inode number may still be a new one, so only anonymous memory is sure to be the same.
			mapping.mayBeCopyOf(old)
			if !old.IsAnonymous() || !mapping.IsAnonymous() || old.moved != nil {
				return true
			}
		}
		return false
	}
	if replaces(p.mapped) || p.earlier != nil && replaces(p.earlier.mapped) {
		p.replacesCode = true
		t.hooks.Replaced(p, mapping.Start, mapping.End)
	}
	p.mapped = p.mapped.replace(mapping.Start, mapping.End, &mapping)
	if p.mapped.len() >= max(p.pruneAt, fewestToPrune) && !t.isSaved {
		p.doubtMappings()
		t.read(p.earlier)
	}
}

// Advance says that every side-band event up to a time has been applied.
// It finishes what waited for that, and forgets the processes and files that have been gone for a while.
func (t *Tracker) Advance(until uint64) {
	t.finishReadings(until)
	for len(t.exited) > 0 && t.exited[0].at+exitGrace < until {
		p := t.exited[0].process
		t.exited[0], t.exited = exit{}, t.exited[1:]
		switch {
		case p.retired:
		case t.host.IsGone(p.PID):
			t.retire(p)
		default:
			t.exited = append(t.exited, exit{p, until})
		}
	}
	t.expireFiles(until)
}
