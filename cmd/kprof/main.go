// Kprof is a Linux profiler that charges kernel time to modules, built-in ones included.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/view/stacks"
)

// usageError is a mistake on the command line, which ends kprof with status 2.
type usageError struct{ error }

func usageErrorf(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

// exitStatus ends kprof with that status and no further message.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

func main() {
	os.Exit(run(os.Args[1:]))
}

func run(args []string) int {
	root := newRootCommand(new(console))
	root.SetArgs(args)
	cmd, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	fmt.Fprintln(os.Stderr, "kprof:", text.Printable(err.Error()))
	if errors.As(err, new(usageError)) || errors.As(err, new(stacks.ChoiceError)) {
		fmt.Fprintf(os.Stderr, "See '%s --help'.\n", cmd.CommandPath())
		return 2
	}
	return 1
}
