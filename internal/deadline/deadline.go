// Package deadline gives up on system calls that another process can keep from returning, as one does
// that hangs while it holds its memory's lock, or whose files are on a server that does not answer.
package deadline

import (
	"errors"
	"sync/atomic"
	"time"
)

// ErrStuck is the error for work that was given up on.
var ErrStuck = errors.New("the process or its file system does not answer")

// Each stuck call keeps a thread, so past this many no more are tried.
const maxStuck = 16

var (
	patience = 2 * time.Second
	running  atomic.Int32
)

// Run returns what work returns, or ErrStuck. In that case work may still run, so it must share no memory with the caller.
func Run[T any](work func() (T, error)) (result T, err error) {
	if running.Load() >= maxStuck {
		return result, ErrStuck
	}
	running.Add(1)
	finished := make(chan func(), 1)
	go func() {
		value, failure := work()
		running.Add(-1)
		finished <- func() { result, err = value, failure }
	}()
	// In two halves, so that a pause of kprof itself does not count as the whole wait.
	for range 2 {
		select {
		case deliver := <-finished:
			deliver()
			return result, err
		case <-time.After(patience / 2):
		}
	}
	return result, ErrStuck
}
