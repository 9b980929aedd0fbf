// Package command runs the command that kprof profiles.
package command

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// patience is how long a command gets to end after SIGTERM.
const patience = 10 * time.Second

// Command is a program to profile. A nil Command stands for none: it starts, and never ends.
type Command struct {
	cmd   *exec.Cmd
	ended chan struct{}
}

// Find checks that args[0] can be run, and prepares to run it with its standard output going to output.
// With no args, it returns nil.
func Find(args []string, output *os.File) (*Command, error) {
	if len(args) == 0 {
		return nil, nil
	}
	if _, err := exec.LookPath(args[0]); errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the command %s is not found; check its name, or give its full path, since sudo changes PATH", args[0])
	} else if err != nil {
		return nil, fmt.Errorf("the command %s cannot be run: %w; give the path of an executable file", args[0], errors.Unwrap(err))
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, output, os.Stderr
	return &Command{cmd, make(chan struct{})}, nil
}

// Mentions reports whether a word is in the command's arguments, or in the first line of a script that it runs.
func (c *Command) Mentions(word string) bool {
	if c == nil {
		return false
	}
	var head [256]byte // as much of a #! line as the kernel reads
	if file, err := os.OpenFile(c.cmd.Path, os.O_RDONLY|syscall.O_NONBLOCK, 0); err == nil {
		_, _ = file.Read(head[:]) // A file that cannot be read mentions nothing.
		file.Close()
	}
	line, _, _ := strings.Cut(string(head[:]), "\n")
	return strings.Contains(strings.Join(c.cmd.Args, " ")+line, word)
}

// Start runs the command, which inherits the priority that kprof has at this moment.
func (c *Command) Start() error {
	if c == nil {
		return nil
	}
	if err := c.cmd.Start(); errors.Is(err, syscall.EMFILE) {
		return fmt.Errorf("the command %s cannot be run: %w", c.cmd.Args[0], syscall.EMFILE)
	} else if err != nil {
		return fmt.Errorf("the command %s cannot be run: %w; a script needs a #! line that names a program which exists", c.cmd.Args[0], errors.Unwrap(err))
	}
	go func() {
		_ = c.cmd.Wait() // its status is in ProcessState
		close(c.ended)
	}()
	return nil
}

// Done is closed when the command has ended.
func (c *Command) Done() <-chan struct{} {
	if c == nil {
		return nil
	}
	return c.ended
}

// Finish returns the status that kprof should exit with. If the started command has ended, that is its own status,
// or 128 plus the signal that killed it. Otherwise Finish sends it SIGTERM, waits a while, and returns 0.
func (c *Command) Finish(warn func(format string, args ...any)) int {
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
	case <-time.After(patience):
		warn("%s (PID %d) still runs %v after SIGTERM, and is left running", c.cmd.Args[0], c.cmd.Process.Pid, patience)
	}
	return 0
}
