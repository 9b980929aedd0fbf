// Package deadline gives up on system calls that another process can keep from returning, as one does
// that hangs while it holds its memory's lock, or whose files are on a server that does not answer.
package deadline

import (
	"errors"
	"sync"
	"time"
)

// ErrStuck is the error for work that was given up on.
var ErrStuck = errors.New("the process or its file system does not answer")

// Each stuck call keeps a thread, so past this many no more are tried.
const maxStuck = 1024

// Subject is what a call may hang on. Set one field.
type Subject struct {
	Process uint32
	Device  uint64 // of a file system
	Folder  string // whose file system is not known
}

// Guard remembers the subjects that do not answer, so that each costs one wait and holds up no other.
// Goroutines may share it, and its zero value is ready.
type Guard struct {
	// Patience is how long a call may take. Zero stands for two seconds.
	Patience time.Duration

	mutex sync.Mutex
	stuck map[Subject]int
	total int
}

// Run returns what work returns, or ErrStuck. In that case work may still run, so it must share no memory with the caller.
// While it does, further calls about the same subject fail at once.
func Run[T any](g *Guard, subject Subject, work func() (T, error)) (result T, err error) {
	if g.refuses(subject) {
		return result, ErrStuck
	}
	finished := make(chan func(), 1)
	go func() {
		value, failure := work()
		finished <- func() { result, err = value, failure }
	}()
	patience := g.Patience
	if patience == 0 {
		patience = 2 * time.Second
	}
	// The wait has two halves, so that a pause of kprof itself does not use all of it.
	for range 2 {
		select {
		case deliver := <-finished:
			deliver()
			return result, err
		case <-time.After(patience / 2):
		}
	}
	g.count(subject, 1)
	go func() {
		<-finished
		g.count(subject, -1)
	}()
	return result, ErrStuck
}

func (g *Guard) refuses(subject Subject) bool {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return g.stuck[subject] > 0 || g.total >= maxStuck
}

func (g *Guard) count(subject Subject, change int) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if g.stuck == nil {
		g.stuck = map[Subject]int{}
	}
	g.total += change
	g.stuck[subject] += change
	if g.stuck[subject] == 0 {
		delete(g.stuck, subject)
	}
}
