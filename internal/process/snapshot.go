package process

import (
	"errors"
	"iter"
	"path/filepath"
	"slices"

	"github.com/kprof/kprof/internal/base/deadline"
	"github.com/kprof/kprof/internal/base/workers"
)

// snapshot is the mappings that no side-band event has reported. It is read only when a process that has it is sampled.
// A forked child shares its parent's snapshot.
type snapshot struct {
	of *Process
	// mapped is the best that is known. Before the reading, that is what was known when events were lost, if any were.
	mapped *mappings
	final  bool
	err    error // of the last reading
	job    *workers.Job
	busy   bool // a worker is reading, even if nobody waits for it any more
	retry  deadline.Backoff
}

// reading is a Host's answer, which shows a process as it was at a time that the side-band events have yet to reach.
type reading struct {
	into   *snapshot
	at     uint64
	mapped *mappings
	err    error
}

// View is a process's mappings at one moment. It stays true, whatever the process does later.
type View struct {
	Process *Process
	mapped  *mappings
	earlier *snapshot
}

// View returns the mappings as of the last side-band event.
func (p *Process) View() View { return View{p, p.mapped, p.earlier} }

// Find returns the mapping at an address, or nil. If that is not known yet, it returns the job after which to ask again.
func (t *Tracker) Find(v *View, address uint64) (*Mapping, *workers.Job) {
	mapping, job := t.find(v, address)
	if job != nil {
		return nil, job
	}
	return t.original(v.Process, mapping)
}

func (t *Tracker) find(v *View, address uint64) (*Mapping, *workers.Job) {
	if mapping := v.mapped.find(address); mapping != nil || v.earlier == nil {
		return mapping, nil
	}
	job := t.read(v.earlier)
	// A parent that has ended cannot show what its child inherited, but the child can.
	if p := v.Process; errors.Is(v.earlier.err, ErrGone) && v.earlier.of != p {
		if p.earlier == v.earlier {
			p.earlier = &snapshot{of: p, mapped: v.earlier.mapped}
		}
		v.earlier = p.earlier
		job = t.read(v.earlier)
	}
	if job.Pending() {
		return nil, job
	}
	return v.earlier.mapped.find(address), nil
}

// Named returns a mapping of the first file whose base name is accepted, or nil, or the job after which to ask again.
func (t *Tracker) Named(v *View, accept func(base string) bool) (*Mapping, *workers.Job) {
	if _, job := t.Find(v, 0); job != nil {
		return nil, job
	}
	lists := []*mappings{v.mapped}
	if v.earlier != nil {
		lists = append(lists, v.earlier.mapped)
	}
	for _, list := range lists {
		for mapping := range list.all() {
			if accept(filepath.Base(mapping.Path)) {
				return mapping, nil
			}
		}
	}
	return nil, nil
}

// All yields the mappings that are known so far, in no set order. Some may have been replaced by others.
func (v *View) All() iter.Seq[*Mapping] {
	all := slices.Collect(v.mapped.all())
	if v.earlier != nil {
		all = slices.AppendSeq(all, v.earlier.mapped.all())
	}
	return slices.Values(all)
}

// Failure says why some of the view's mappings are unknown. It is nil if they are known, or if the process was simply gone.
func (v *View) Failure() error {
	switch s := v.earlier; {
	case s == nil || errors.Is(s.err, ErrGone):
		return nil
	case s.busy && !s.job.Pending():
		return deadline.ErrStuck
	default:
		return s.err
	}
}

// doubtMappings has the process's mappings read again before they are next used.
func (p *Process) doubtMappings() {
	known := p.mapped
	if old := p.earlier; old != nil && old.of == p && !old.final && !old.busy && p.mapped == nil {
		return
	} else if old != nil && old.mapped != nil {
		known = old.mapped
		for mapping := range p.mapped.all() {
			known = known.replace(mapping.Start, mapping.End, mapping)
		}
	}
	p.mapped, p.earlier, p.pruneAt = nil, &snapshot{of: p, mapped: known}, known.len()
}

// read starts a reading if one is due, and returns the last one's job.
func (t *Tracker) read(s *snapshot) *workers.Job {
	if s.final || s.busy || !s.retry.Due(t.clock.Now()) {
		return s.job
	}
	if s.of.retired {
		t.finish(reading{into: s, err: ErrGone})
		return nil
	}
	s.busy, s.job = true, t.pool.NewJob()
	lineage := s.of.Lineage
	t.pool.Run(func() func() {
		list, err := t.host.Mappings(lineage)
		r := reading{s, t.clock.Now(), newMappings(list), err}
		return func() {
			t.readings = append(t.readings, r)
			t.hooks.Hurry()
		}
	})
	return s.job
}

func (t *Tracker) finishReadings(until uint64) {
	readings := t.readings
	t.readings = nil
	for _, r := range readings {
		if r.at > until {
			t.readings = append(t.readings, r)
			t.hooks.Hurry()
			continue
		}
		t.finish(r)
		r.into.job.Settle()
	}
}

func (t *Tracker) finish(r reading) {
	s, p := r.into, r.into.of
	// If the process has since run another program, the reading may be of that one.
	if p.retired {
		r.err = ErrGone
	}
	s.busy, s.err, s.final = false, withFix(r.err), !deadline.MayPass(r.err)
	if r.err != nil {
		s.retry.Failed(t.clock.Now())
		// What was known is still the best guess, unless the lost events may well have replaced it.
		if p.replacesCode {
			s.mapped = nil
		}
		return
	}
	// What the process has mapped meanwhile was not there for its earlier samples, nor for its children.
	for mapping := range p.mapped.all() {
		r.mapped = r.mapped.replace(mapping.Start, mapping.End, nil)
	}
	for old := range s.mapped.all() {
		if now := r.mapped.find(old.Start); now != nil && !now.sameCode(old) {
			t.hooks.Replaced(p, old.Start, old.End)
		}
	}
	s.mapped, p.pruneAt = r.mapped, r.mapped.len()
}
