package main

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/term"
)

// statusLine is the one line of progress, which is shown only on a terminal.
var statusLine status

type status struct {
	mutex sync.Mutex
	shown bool
	muted atomic.Bool
}

// show replaces the line, or with "" clears it.
func (s *status) show(line string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if line == "" && !s.shown || !s.visible() {
		return
	}
	if width, _, _ := term.GetSize(int(os.Stderr.Fd())); width > 1 {
		line = line[:min(len(line), width-1)]
	}
	fmt.Fprint(os.Stderr, "\r\x1b[K", line)
	s.shown = line != ""
}

func (s *status) visible() bool {
	return !s.muted.Load() && term.IsTerminal(int(os.Stderr.Fd())) && os.Getenv("TERM") != "dumb"
}

func (s *status) mute() { s.muted.Store(true) }
