package main

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/term"

	"github.com/kprof/kprof/internal/base/text"
)

// console writes to standard error: warnings, and one line of progress that is shown only on a terminal.
// Goroutines may share it.
type console struct {
	mutex sync.Mutex
	shown bool
	muted atomic.Bool
}

// warnf prints a warning, in place of any line of progress.
func (c *console) warnf(format string, args ...any) {
	c.show("")
	fmt.Fprintln(os.Stderr, "kprof: warning:", explain(fmt.Sprintf(format, args...)))
}

// explain makes a warning or an error fit to print. Any step can run out of file descriptors, so that fix is added here.
func explain(message string) string {
	if strings.Contains(message, syscall.EMFILE.Error()) && !strings.Contains(message, "ulimit -n") {
		message += "; raise the limit on open files (ulimit -n)"
	}
	return text.Printable(message)
}

// show replaces the line of progress, or with "" clears it.
func (c *console) show(line string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if line == "" && !c.shown || !c.visible() {
		return
	}
	if width, _, _ := term.GetSize(int(os.Stderr.Fd())); width > 1 {
		line = text.Clip(line, width-1)
	}
	fmt.Fprint(os.Stderr, "\r\x1b[K", line)
	c.shown = line != ""
}

func (c *console) visible() bool {
	return !c.muted.Load() && term.IsTerminal(int(os.Stderr.Fd())) && os.Getenv("TERM") != "dumb"
}

func (c *console) mute() { c.muted.Store(true) }
