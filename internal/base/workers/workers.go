// Package workers runs slow work beside a goroutine that must not wait for it, and hands the results back to that goroutine.
package workers

import (
	"sync"
	"time"
)

const (
	// Only this many jobs run at once, which bounds open files and threads. A job that runs
	// for longer than slotTime is probably stuck, and gives its place to the next.
	slots    = 8
	slotTime = 20 * time.Millisecond

	// Patience is how long a Job is usually waited for. It is a little longer than deadline.Guard's, whose error says more.
	Patience = 2500 * time.Millisecond
)

// Pool belongs to one goroutine at a time, its owner. Callbacks run in the owner's calls of Deliver.
type Pool struct {
	slots chan struct{}
	ready chan struct{}
	// Patience is how long its Jobs are waited for.
	Patience time.Duration

	mutex    sync.Mutex // guards finished
	finished []func()
}

// NewPool returns a Pool with no work.
func NewPool() *Pool {
	return &Pool{slots: make(chan struct{}, slots), ready: make(chan struct{}, 1), Patience: Patience}
}

// Job is a result that is being waited for.
type Job struct {
	Started time.Time
	overdue *time.Timer
	settled bool
	waiters []func()
}

// NewJob returns a Job that the owner settles, or that settles by itself after Patience.
func (p *Pool) NewJob() *Job {
	job := &Job{Started: time.Now()}
	job.overdue = time.AfterFunc(p.Patience, func() { p.post(job.Settle) })
	return job
}

// Run calls work on another goroutine. The function that work returns is called by the owner, however late that is.
func (p *Pool) Run(work func() (finish func())) {
	go func() {
		p.slots <- struct{}{}
		release := func() { <-p.slots }
		slow := time.AfterFunc(slotTime, release)
		finish := work()
		if slow.Stop() {
			release()
		}
		p.post(finish)
	}()
}

// Go is Run with a Job that settles once the work has finished.
func (p *Pool) Go(work func() (finish func())) *Job {
	job := p.NewJob()
	p.Run(func() func() {
		finish := work()
		return func() {
			finish()
			job.Settle()
		}
	})
	return job
}

// Later has the owner call a function in its next call of Deliver.
func (p *Pool) Later(call func()) { p.post(call) }

func (p *Pool) post(finish func()) {
	p.mutex.Lock()
	p.finished = append(p.finished, finish)
	p.mutex.Unlock()
	select {
	case p.ready <- struct{}{}:
	default:
	}
}

// Ready receives when Deliver has something to do.
func (p *Pool) Ready() <-chan struct{} { return p.ready }

// Deliver runs the callbacks of all work that has finished.
func (p *Pool) Deliver() {
	p.mutex.Lock()
	finished := p.finished
	p.finished = nil
	p.mutex.Unlock()
	for _, finish := range finished {
		finish()
	}
}

// Pending reports whether the job is still worth waiting for. A nil Job is not.
func (j *Job) Pending() bool { return j != nil && !j.settled }

// Then has a function called when a pending job settles.
func (j *Job) Then(waiter func()) { j.waiters = append(j.waiters, waiter) }

// Settle ends the waiting, whether or not the work has finished.
func (j *Job) Settle() {
	waiters := j.waiters
	j.settled, j.waiters = true, nil
	j.overdue.Stop()
	for _, waiter := range waiters {
		waiter()
	}
}
