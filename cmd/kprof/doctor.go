package main

import (
	"github.com/spf13/cobra"

	"github.com/kprof/kprof/internal/doctor"
)

func newDoctorCommand(con *console) *cobra.Command {
	var f kernelFlags
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Say what works on this machine, and how to fix what does not",
		Long: `Say what works on this machine, and how to fix what does not.

  sudo kprof doctor    every check, as kprof would record
  kprof doctor         those that need no privilege

The status is 1 if kprof could not record as this user.`,
		Args: usageArgs(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) error {
			options, err := f.options(con)
			if err != nil {
				return err
			}
			if !doctor.Write(cmd.OutOrStdout(), doctor.Examine(options)) {
				return exitStatus(1)
			}
			return nil
		},
	}
	f.register(cmd.Flags())
	return cmd
}
