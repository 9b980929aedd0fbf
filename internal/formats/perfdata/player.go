package perfdata

import (
	"maps"
	"math"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/formats/perfdata/perffile"
	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/schema"
)

const (
	// maxPeriod keeps sums from overflowing. It is over three days of nanoseconds.
	maxPeriod = 1 << 48
	// maxDeferred bounds the samples that wait for their user frames. Past it they are all counted without those frames.
	maxDeferred = 16 << 10
	maxTotals   = 1 << 20
)

// sink takes events in time order, as a recorder.Replay does.
type sink interface {
	Sample(*event.Sample)
	SideBand(*event.SideBand)
}

// player turns records into the recorder's events.
type player struct {
	survey *survey
	events *eventTable
	cpu    *architecture
	sink   sink
	// hasKernelNames says that interrupts can be told by their frames.
	hasKernelNames bool
	hadCopies      bool // of stacks

	names         map[uint32][16]byte // by thread
	kthreads      map[uint32]bool     // the children of kthreadd
	totals        map[totalKey]uint64
	deferred      map[uint64][]*event.Sample // by cookie
	deferredCount int

	parsed perffile.Sample
	sample event.Sample
}

// totalKey is one running total. An event that threads inherit has one for each of them.
type totalKey struct {
	id  uint64
	tid uint32
}

func newPlayer(found *survey, events *eventTable, cpu *architecture, to sink, hasKernelNames bool) *player {
	p := &player{
		survey: found, events: events, cpu: cpu, sink: to, hasKernelNames: hasKernelNames,
		names: map[uint32][16]byte{}, kthreads: map[uint32]bool{}, totals: map[totalKey]uint64{}, deferred: map[uint64][]*event.Sample{},
	}
	p.rename(0, "swapper")
	return p
}

func (p *player) rename(tid uint32, name string) {
	var comm [16]byte
	copy(comm[:], name)
	p.names[tid] = comm
}

func (p *player) play(r *perffile.Record) {
	switch r.Kind {
	case unix.PERF_RECORD_SAMPLE:
		if r.Event != nil && p.parsed.Parse(r) {
			p.playSample(r)
		}
	case perffile.RecordDeferredChain:
		p.releaseDeferred(r.DeferredChain())
	default:
		if e, ok := p.sideBand(r); ok {
			e.Time = r.Time
			p.sink.SideBand(&e)
		}
	}
}

// sideBand returns false for a record that changes nothing for the recorder.
func (p *player) sideBand(r *perffile.Record) (e event.SideBand, ok bool) {
	switch r.Kind {
	case unix.PERF_RECORD_MMAP, unix.PERF_RECORD_MMAP2:
		m, ok := r.Mapping()
		if !ok || r.Mode() == unix.PERF_RECORD_MISC_KERNEL || m.Start >= m.End || m.End > schema.KernelSpace {
			return e, false
		}
		e = event.SideBand{Kind: event.Map, PID: m.PID, Region: event.Region{Start: m.Start, End: m.End, Offset: m.Offset}}
		if b, _ := backingOf(&m); p.survey.fileOf[b] != nil {
			e.Name, e.Inode = b.Path, p.survey.fileOf[b].number
		}
		return e, true

	case unix.PERF_RECORD_COMM:
		task, ok := r.Task()
		if !ok {
			return e, false
		}
		p.rename(task.TID, task.Name)
		e = event.SideBand{Kind: event.Rename, PID: task.PID, Name: task.Name}
		if r.Misc&unix.PERF_RECORD_MISC_COMM_EXEC != 0 {
			e.Kind = event.Exec
			delete(p.kthreads, task.PID)
		}
		return e, task.PID == task.TID

	case unix.PERF_RECORD_FORK:
		task, ok := r.Task()
		if !ok {
			return e, false
		}
		return p.fork(task, r.Time == 0 || r.Misc&unix.PERF_RECORD_MISC_FORK_EXEC != 0), task.PID == task.TID

	case unix.PERF_RECORD_KSYMBOL:
		symbol, ok := r.KernelSymbol()
		e = event.SideBand{Kind: event.StubAdded, Name: symbol.Name, Region: event.Region{Start: symbol.Start, End: symbol.End}}
		if symbol.IsRemoved {
			e.Kind = event.CodeRemoved
		} else if symbol.IsBPF {
			e.Kind = event.BPFAdded
		}
		return e, ok
	}
	return e, false
}

// fork notes a new thread. One that perf found in /proc has long had mappings of its own, so it gets none of its parent's.
func (p *player) fork(task perffile.Task, wasThere bool) event.SideBand {
	const kthreadd = 2
	e := event.SideBand{Kind: event.Fork, PID: task.PID}
	if !wasThere {
		e.Parent, p.names[task.TID] = task.ParentPID, p.names[task.ParentTID]
	}
	if name := p.names[kthreadd]; task.ParentPID == kthreadd && unix.ByteSliceToString(name[:]) == "kthreadd" {
		p.kthreads[task.PID] = true
	} else if task.PID == task.TID {
		delete(p.kthreads, task.PID)
	}
	return e
}

func (p *player) playSample(r *perffile.Record) {
	from, s := &p.parsed, &p.sample
	*s = event.Sample{Time: r.Time, CPU: from.CPU, PID: from.PID, TID: from.TID, Cgroup: from.Cgroup, Values: s.Values[:0], Kernel: s.Kernel[:0], User: s.User[:0]}
	if !hasTrueTime(r) {
		s.Time = p.survey.first
	}
	// A thread that has all but ended has no number any more.
	if s.PID == math.MaxUint32 {
		s.PID = 0
	}
	if s.Comm = p.names[s.TID]; s.TID == math.MaxUint32 {
		s.TID = 0
	}
	cookie := p.addStacks(r, from, s)
	if len(from.Counts) == 0 {
		p.count(r.Event, from.Period, cookie)
	}
	// Each event that was read has a sample of its own if it has counted since the last reading, as in perf.
	for _, count := range from.Counts {
		key := totalKey{id: count.ID}
		if r.Event.Flags&unix.PerfBitInherit != 0 {
			key.tid = from.TID
		}
		before, known := p.totals[key]
		if e := p.survey.input.EventOf(count.ID); e != nil && (known || len(p.totals) < maxTotals) && count.Value != before {
			p.totals[key] = count.Value
			p.count(e, count.Value-min(before, count.Value), cookie)
		}
	}
}

// count gives the sample at hand to the recorder, or holds it back if it has a cookie.
func (p *player) count(e *perffile.Event, period, cookie uint64) {
	c, s := p.events.counters[e], &p.sample
	if c == nil {
		return
	}
	// With a frequency and no period in its samples, only a clock's period is known.
	if len(p.parsed.Counts) == 0 && !e.Has(unix.PERF_SAMPLE_PERIOD) && e.Flags&unix.PerfBitFreq != 0 {
		if period = 1; c.isClock {
			period = 1e9 / max(e.Period, 1)
		}
	}
	s.Source, s.Labels, s.Values = &c.Source, c.labels, append(s.Values[:0], 1, int64(min(max(period, 1), maxPeriod)))
	s.Context = p.contextOf(s, cookie)
	if cookie == 0 {
		p.sink.Sample(s)
		return
	}
	p.deferred[cookie] = append(p.deferred[cookie], s.Clone())
	if p.deferredCount++; p.deferredCount > maxDeferred {
		p.finish()
	}
}

var inTask, inKthread, inUnknown = &schema.Context{}, &schema.Context{Kthread: true}, &schema.Context{Unknown: true}

// contextOf says whose kernel code a sample is in. Interrupts are found later, by their frames.
func (p *player) contextOf(s *event.Sample, cookie uint64) *schema.Context {
	switch {
	case len(s.Kernel) == 0:
		return nil
	case s.LeafOnly || !p.hasKernelNames:
		return inUnknown
	case s.UserStack != event.NoUserStack || cookie != 0:
		return inTask
	case p.kthreads[s.PID] || p.parsed.PID == 0:
		return inKthread
	}
	return inUnknown
}

// releaseDeferred gives their user frames to the samples that were taken during one stay in the kernel.
func (p *player) releaseDeferred(cookie uint64, chain perffile.Words) {
	var user []uint64
	for mode, address := range chainFrames(chain) {
		if mode == contextUser {
			user = append(user, address)
		}
	}
	for _, s := range p.deferred[cookie] {
		s.User, s.UserStack = user, event.SavedChain
		p.sink.Sample(s)
	}
	p.deferredCount -= len(p.deferred[cookie])
	delete(p.deferred, cookie)
}

// finish counts the samples whose user frames never came.
func (p *player) finish() {
	for _, cookie := range slices.Sorted(maps.Keys(p.deferred)) {
		p.releaseDeferred(cookie, nil)
	}
}
