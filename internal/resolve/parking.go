package resolve

import (
	"slices"
	"time"

	"github.com/kprof/kprof/internal/base/workers"
)

// Parked samples may hold this much. Past the first limit a job that is not quick is given up on, and past the second any job is.
const (
	usualParkedBytes = 32 << 20
	maxParkedBytes   = 128 << 20
	quickJob         = 100 * time.Millisecond
	// This is about what a parked sample takes beside its stack bytes and frames.
	parkedOverhead = 1 << 10
)

// parking keeps account of the samples that wait for workers. The zero value has none.
type parking struct {
	count, bytes int
	bytesByJob   map[*workers.Job]int
	lastTicket   uint64
	barriers     []*Barrier
}

// Barrier is the samples that were parked at one moment.
type Barrier struct {
	lastTicket uint64
	left       int
}

// Passed reports whether all of them have been resolved.
func (b *Barrier) Passed() bool { return b.left == 0 }

// Barrier returns the samples that are parked now. No worker is waited for longer than workers.Patience, so it is passed in time.
func (r *Resolver) Barrier() *Barrier {
	p := &r.parking
	b := &Barrier{p.lastTicket, p.count}
	if !b.Passed() {
		p.barriers = append(p.barriers, b)
	}
	return b
}

// admit returns a request that stays valid until it is released.
func (p *parking) admit(q *request) *request {
	if q.parked {
		return q
	}
	p.count++
	p.lastTicket++
	parked := *q
	parked.sample, parked.stack.Locations = q.sample.Clone(), slices.Clone(q.stack.Locations)
	parked.parked, parked.ticket = true, p.lastTicket
	return &parked
}

// wait calls retry when a job has settled.
func (p *parking) wait(q *request, job *workers.Job, retry func()) {
	size := parkedOverhead + len(q.sample.Stack.Bytes) + len(q.sample.Stack.Top) + 8*(len(q.sample.User)+len(q.sample.Chain)+2*len(q.sample.Kernel))
	if p.bytesByJob == nil {
		p.bytesByJob = map[*workers.Job]int{}
	}
	p.bytes += size
	p.bytesByJob[job] += size
	job.Then(func() {
		p.bytes -= size
		delete(p.bytesByJob, job)
		retry()
	})
}

func (p *parking) release(q *request) {
	p.count--
	for _, b := range p.barriers {
		if q.ticket <= b.lastTicket {
			b.left--
		}
	}
	p.barriers = slices.DeleteFunc(p.barriers, (*Barrier).Passed)
}

// keepWithinBounds gives up on the jobs that hold the most, so that one stuck process costs only its own names.
func (p *parking) keepWithinBounds() {
	for p.bytes > usualParkedBytes {
		var heaviest *workers.Job
		for job, bytes := range p.bytesByJob {
			if bytes > p.bytesByJob[heaviest] && (p.bytes > maxParkedBytes || time.Since(job.Started) > quickJob) {
				heaviest = job
			}
		}
		if heaviest == nil {
			return
		}
		heaviest.Settle()
	}
}
