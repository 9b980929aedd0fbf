// Kprof is a Linux profiler that charges kernel time to modules, built-in ones included.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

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
	cmd, err := execute(args)
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	fmt.Fprintln(os.Stderr, "kprof:", explain(err.Error()))
	if errors.As(err, new(perfAdvice)) {
		return 2
	}
	if errors.As(err, new(usageError)) || errors.As(err, new(stacks.ChoiceError)) {
		fmt.Fprintf(os.Stderr, "See '%s --help'.\n", cmd.CommandPath())
		return 2
	}
	return 1
}

// execute returns the command that the arguments chose, and how it ended.
func execute(args []string) (*cobra.Command, error) {
	con, out := new(console), new(standardOutput)
	root := newRootCommand(con)
	args, err := translatePerf(con, root, args)
	if err != nil {
		return root, err
	}
	root.SetArgs(args)
	root.SetOut(out)
	cmd, err := root.ExecuteC()
	return cmd, cmp.Or(out.failure, err)
}

// standardOutput remembers its first failure, so that a command fails even where a write is unchecked, as in cobra's help.
type standardOutput struct{ failure error }

func (o *standardOutput) Write(p []byte) (n int, err error) {
	if o.failure != nil {
		return 0, o.failure
	}
	if n, err = os.Stdout.Write(p); err != nil {
		o.failure = fmt.Errorf("cannot write standard output: %w; send it somewhere else", errors.Unwrap(err))
	}
	return n, o.failure
}
