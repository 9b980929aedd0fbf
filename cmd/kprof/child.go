package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

// How long a command gets to end after SIGTERM.
const childPatience = 10 * time.Second

// child is the command that is profiled. A nil child never ends.
type child struct {
	cmd      *exec.Cmd
	ended    chan struct{}
	niceness int // kprof's own, before sampling raised it
}

func findChild(args []string, output *os.File) (*child, error) {
	if len(args) == 0 {
		return nil, nil
	}
	if _, err := exec.LookPath(args[0]); errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the command %s is not found; check its name, or give its whole path, since sudo changes PATH", args[0])
	} else if err != nil {
		return nil, fmt.Errorf("the command %s cannot be run: %w; give the path of an executable file", args[0], errors.Unwrap(err))
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, output, os.Stderr
	priority, _ := syscall.Getpriority(syscall.PRIO_PROCESS, 0)
	return &child{cmd, make(chan struct{}), 20 - priority}, nil
}

func (c *child) start() error {
	if c == nil {
		return nil
	}
	// A child has the niceness of the thread that forks it. This thread ends with its goroutine.
	started := make(chan error)
	go func() {
		runtime.LockOSThread()
		_ = syscall.Setpriority(syscall.PRIO_PROCESS, syscall.Gettid(), c.niceness) // anyone may lower a priority
		started <- c.cmd.Start()
	}()
	if err := <-started; err != nil {
		return fmt.Errorf("the command %s cannot be run: %w; a script needs a #! line that names a program which exists", c.cmd.Args[0], errors.Unwrap(err))
	}
	go func() {
		_ = c.cmd.Wait() // its status is in ProcessState
		close(c.ended)
	}()
	return nil
}

func (c *child) done() <-chan struct{} {
	if c == nil {
		return nil
	}
	return c.ended
}

// finish ends the command if it still runs, and returns the status that kprof exits with.
func (c *child) finish() int {
	if c == nil {
		return 0
	}
	select {
	case <-c.ended:
		if status := c.cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
			return 128 + int(status.Signal())
		}
		return c.cmd.ProcessState.ExitCode()
	default:
	}
	_ = c.cmd.Process.Signal(syscall.SIGTERM) // it may just have ended
	select {
	case <-c.ended:
	case <-time.After(childPatience):
		warnf("%s (PID %d) still runs %v after SIGTERM, and is left running", c.cmd.Args[0], c.cmd.Process.Pid, childPatience)
	}
	return 0
}
