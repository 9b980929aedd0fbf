// Package process knows which file is mapped where in which process, as of the last change that it was given,
// and keeps those files open.
package process

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/base/deadline"
	"github.com/kprof/kprof/internal/sampler/event"
)

// Samples still come while a process tears itself down, after the kernel has reported its exit.
const exitGrace = uint64(time.Second)

// The kernel reports no munmap, so once a process has this many mappings, /proc is asked which are still there.
const fewestToPrune = 4096

// Process is one program run by one process: exec makes a new one.
type Process struct {
	PID uint32

	comm      string
	thread    uint32    // one that was seen to run, since /proc shows nothing for a first thread that has ended
	ancestors [4]uint32 // nearest first; their root folders outlive a short process's
	mapped    *mappings // since kprof began to look
	earlier   *snapshot // what was mapped before; nil after exec

	pruneAt      int  // twice the number of mappings that it was last seen to have
	stale        bool // it may have mappings that kprof has not heard of, or lack some
	replacesCode bool // it has put other code where some was
	retry        deadline.Backoff
}

// snapshot is a process's /proc/PID/maps, read only when it or a child is first sampled.
type snapshot struct {
	of     *Process
	read   bool
	retry  deadline.Backoff
	mapped *mappings
}

// Hooks connect a Tracker to its user. All are required.
type Hooks struct {
	// Upcoming gives the changes that /proc already shows but Apply has not been given.
	Upcoming func(pid uint32) []event.Change
	// Retired is called when a Process will not be returned again.
	Retired func(*Process)
	// Replaced is called when other code takes the place of some.
	Replaced func(p *Process, start, end uint64)
	// Closed is called when no process has mapped a file for a while.
	Closed func(*File)
	Warn   func(format string, args ...any)
}

// Tracker is for one goroutine at a time.
type Tracker struct {
	hooks     Hooks
	guard     *deadline.Guard
	processes map[uint32]*Process
	exited    []exit
	files     fileCache
}

type exit struct {
	process *Process
	at      uint64
}

// NewTracker returns a Tracker that knows no process yet.
func NewTracker(guard *deadline.Guard, hooks Hooks) *Tracker {
	return &Tracker{hooks: hooks, guard: guard, processes: map[uint32]*Process{}, files: newFileCache()}
}

// Apply takes changes in time order, and passes over those that are not about processes.
func (t *Tracker) Apply(change *event.Change) {
	switch change.Kind {
	case event.Fork:
		child := &Process{PID: change.PID}
		child.earlier = &snapshot{of: child}
		if change.Parent != 0 {
			parent := t.process(change.Parent)
			child.comm, child.mapped, child.earlier = parent.comm, parent.mapped, parent.earlier
			child.pruneAt, child.stale, child.replacesCode = parent.pruneAt, parent.stale, parent.replacesCode
			child.ancestors[0] = parent.PID
			copy(child.ancestors[1:], parent.ancestors[:])
		}
		t.put(child)
	case event.Exec:
		t.put(&Process{PID: change.PID, comm: change.Name, ancestors: t.process(change.PID).ancestors})
	case event.Rename:
		t.process(change.PID).comm = change.Name
	case event.Map:
		t.addMapping(t.process(change.PID), newMapping(change.Region, change.Name, change.Time))
	case event.Exit:
		t.exited = append(t.exited, exit{t.process(change.PID), change.Time})
	case event.MapGap:
		for _, p := range t.processes {
			p.stale = true
		}
	case event.Gap:
		// Anything may have changed, so everything is read from /proc again.
		for _, p := range t.processes {
			t.retire(p)
		}
	}
}

func (t *Tracker) put(p *Process) {
	if old := t.processes[p.PID]; old != nil {
		t.retire(old)
	}
	t.processes[p.PID] = p
}

func (t *Tracker) retire(p *Process) {
	delete(t.processes, p.PID)
	t.hooks.Retired(p)
}

func (t *Tracker) process(pid uint32) *Process {
	p := t.processes[pid]
	if p == nil {
		p = &Process{PID: pid}
		p.earlier = &snapshot{of: p}
		t.processes[pid] = p
	}
	return p
}

// Process returns the process that a thread was seen to run in.
func (t *Tracker) Process(pid, tid uint32) *Process {
	p := t.process(pid)
	p.thread = tid
	return p
}

// Comm returns a process's name, or "" if it ended before it could be read.
func (p *Process) Comm() string {
	if p.comm == "" {
		comm, _ := os.ReadFile(procPath(p.PID, "comm"))
		p.comm = strings.TrimSuffix(string(comm), "\n")
	}
	return p.comm
}

// SetComm takes the name that the process's first thread was seen to have, which may end in NULs.
func (p *Process) SetComm(name []byte) {
	if name, _, _ = bytes.Cut(name, []byte{0}); p.comm != string(name) {
		p.comm = string(name)
	}
}

func (t *Tracker) addMapping(p *Process, mapping Mapping) {
	if old := p.mapped.find(mapping.Start); old != nil && mapping.End <= old.End && old.IsAnonymous() && mapping.IsAnonymous() {
		return
	}
	replaces := func(list *mappings) bool {
		for old := range list.overlapping(mapping.Start, mapping.End) {
			// A file of the same name and inode number may still be a new one, so only anonymous memory is sure to be the same.
			if !old.IsAnonymous() || !mapping.IsAnonymous() {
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
	if p.mapped.len() >= max(p.pruneAt, fewestToPrune) {
		p.pruneAt = 2 * p.mapped.len()
		t.reread(p)
	}
}

// Find returns the mapping at an address, or nil.
func (t *Tracker) Find(p *Process, address uint64) *Mapping {
	if p.stale && p.retry.Due(event.Now()) {
		t.catchUp(p)
	}
	if mapping := p.mapped.find(address); mapping != nil || p.earlier == nil {
		return mapping
	}
	if !p.earlier.read && !t.readSnapshot(p.earlier) && p.earlier.of != p {
		p.earlier = &snapshot{of: p}
		t.readSnapshot(p.earlier)
	}
	return p.earlier.mapped.find(address)
}

// catchUp makes up for lost mappings. A process that has ended keeps what is known of it, unless it was one to replace its code.
func (t *Tracker) catchUp(p *Process) {
	err := t.reread(p)
	if p.stale = deadline.MayPass(err); p.stale {
		p.retry.Failed(event.Now())
	}
	if err != nil && p.replacesCode {
		p.mapped, p.earlier = nil, &snapshot{of: p}
	}
}

// reread replaces all that is known of a process's mappings with what /proc shows.
func (t *Tracker) reread(p *Process) error {
	current, err := t.currentMappings(p)
	if err != nil {
		return err
	}
	known := []*mappings{p.mapped}
	if p.earlier != nil {
		known = append(known, p.earlier.mapped)
	}
	for _, list := range known {
		for old := range list.all() {
			if now := current.find(old.Start); now != nil && !now.shows(old) {
				t.hooks.Replaced(p, old.Start, old.End)
			}
		}
	}
	p.mapped, p.earlier, p.pruneAt = current, nil, 2*current.len()
	return nil
}

// readSnapshot returns false if the program has ended, in which case its children must read their own.
func (t *Tracker) readSnapshot(s *snapshot) bool {
	if !s.retry.Due(event.Now()) {
		return true
	}
	var err error
	switch s.mapped, err = t.currentMappings(s.of); {
	case errors.Is(err, errGone):
		return false
	case err != nil:
		t.hooks.Warn("the code of process %d has no names: %v", s.of.PID, withMend(err))
		s.retry.Failed(event.Now())
	}
	s.read = !deadline.MayPass(err)
	return true
}

// currentMappings reads /proc, which is ahead of the changes, and leaves out what they have yet to report.
func (t *Tracker) currentMappings(p *Process) (*mappings, error) {
	if t.processes[p.PID] != p {
		return nil, errGone
	}
	mapped, err := readMaps(t.guard, p.PID)
	if mapped == nil && p.thread != 0 && p.thread != p.PID {
		mapped, err = readMaps(t.guard, p.thread)
	}
	if mapped == nil && err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESRCH) {
		return nil, errGone
	}
	for _, change := range t.hooks.Upcoming(p.PID) {
		switch change.Kind {
		case event.Exec, event.Fork:
			return nil, errGone
		case event.Map:
			mapped = mapped.replace(change.Start, change.End, nil)
		}
	}
	return mapped, err
}

// Expire forgets the processes that have been gone for a while, and the files that only they used.
func (t *Tracker) Expire(now uint64) {
	for len(t.exited) > 0 && t.exited[0].at+exitGrace < now {
		p := t.exited[0].process
		t.exited[0], t.exited = exit{}, t.exited[1:]
		switch {
		case t.processes[p.PID] != p:
		case isGone(p.PID):
			t.retire(p)
		default:
			t.exited = append(t.exited, exit{p, now})
		}
	}
	t.expireFiles(now)
}

// A zombie keeps its entry, and so does a first thread whose other threads still run.
func isGone(pid uint32) bool {
	const linksOfOneThread = 3
	var threads unix.Stat_t
	if unix.Stat(procPath(pid, "task"), &threads) != nil {
		return true
	}
	_, err := os.Readlink(procPath(pid, "exe"))
	return threads.Nlink <= linksOfOneThread && errors.Is(err, fs.ErrNotExist)
}
