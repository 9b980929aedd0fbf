package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

func newRootCommand(con *console) *cobra.Command {
	// With no command, kprof records.
	root := newRecordCommand(con)
	root.Use, root.Short = "kprof [flags] [-- COMMAND [ARG]...]", "Profile Linux, and charge kernel time to modules, built-in ones too"
	root.Long = root.Short + `.

  sudo kprof -d 10s -o cpu.pb.gz       the whole machine, for go tool pprof or the views below
  sudo kprof -d 10s -o cpu.html        the same as a flame graph
  sudo kprof --off-cpu -- make         one command, with the time that it waits
  kprof report --module ext4           where ext4's time goes, and who asks for it
  sudo kprof top                       modules and functions, live

With no command, kprof records.`
	root.Args = usageArgs(onlyAfterDash)
	root.SilenceErrors, root.SilenceUsage, root.SuggestionsMinimumDistance = true, true, 2
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return usageError{err} })
	root.AddCommand(
		newRecordCommand(con),
		newReportCommand(con),
		newFlameCommand(con),
		newDiffCommand(con),
		newAnnotateCommand(con),
		newConvertCommand(con),
		newTopCommand(con),
		newServeCommand(con),
		newEventsCommand(con),
		newSymCommand(con),
		newKallmodsymsCommand(con),
		newDoctorCommand(con),
		newVersionCommand(),
	)
	return root
}

// usageArgs makes a failed check of the arguments a usage error.
func usageArgs(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if err := check(cmd, args); err != nil {
			return usageError{err}
		}
		return nil
	}
}

// onlyAfterDash keeps a mistyped command from being run as a program, by root.
func onlyAfterDash(cmd *cobra.Command, args []string) error {
	if len(args) == 0 || cmd.ArgsLenAtDash() == 0 {
		return nil
	}
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return fmt.Errorf("there is no command %q; did you mean %s?", args[0], near[0])
	}
	return fmt.Errorf("there is no command %q; to profile that program, put -- before it", args[0])
}
