package main

import (
	"bytes"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/symtab/kernel"
	"github.com/kprof/kprof/internal/view/sym"
)

func newSymCommand(con *console) *cobra.Command {
	var flags kernelFlags
	var debugDirs []string
	var noLines bool
	cmd := &cobra.Command{
		Use:   "sym [QUERY...]",
		Short: "Look up kernel names and addresses, or annotate a trace",
		Long: `Look up kernel names, addresses and places such as func+0x6c/0xb0: their modules,
their range and, where the kernel's debug file is at hand, their source lines.

With no query, copy standard input and append the same to each frame of the kernel's
in an oops, a /proc/PID/stack, or the output of ftrace, perf, bpftrace or bcc.`,
		Example: `  sudo kprof sym mb_find_extent
  sudo kprof sym 0xffffffff81352230 vfs_read+0x6c
  sudo dmesg | sudo kprof sym
  sudo perf report --stdio | sudo kprof sym
  kprof sym --kallsyms System.map --vmlinux vmlinux < oops.txt`,
		RunE: func(cmd *cobra.Command, queries []string) error {
			options, err := flags.options(con)
			if err != nil {
				return err
			}
			options.DebugDirs, options.NoLines = debugDirs, noLines
			options.Servers = debugServers()
			symbols, err := kernel.Load(options)
			if err != nil {
				return err
			}
			if len(queries) > 0 {
				return answerQueries(cmd, symbols, queries)
			}
			if term.IsTerminal(int(os.Stdin.Fd())) {
				fmt.Fprintln(cmd.ErrOrStderr(), "Paste a trace, and end it with Ctrl-D.")
			}
			return sym.Annotate(cmd.OutOrStdout(), symbols, cmd.InOrStdin(), con.warnf)
		},
	}
	flags.register(cmd.Flags())
	cmd.Flags().StringArrayVar(&debugDirs, "debug-dir", nil, "another root `DIR` for debug files, beside /usr/lib/debug; repeatable")
	cmd.Flags().BoolVar(&noLines, "no-lines", false, "leave out source lines and inlined calls")
	return cmd
}

// answerQueries goes on after a query that has no match, and fails at the end.
func answerQueries(cmd *cobra.Command, symbols *kernel.Table, queries []string) (failure error) {
	for i := 0; i < len(queries); i++ {
		query := queries[i]
		// The shell splits a pasted "func+0x6c/0xb0 [module]".
		if i+1 < len(queries) && strings.Contains(query, "+") && strings.HasPrefix(queries[i+1], "[") && !strings.HasPrefix(queries[i+1], "[<") {
			i++
			query += " " + queries[i]
		}
		var answer bytes.Buffer
		if err := sym.Answer(&answer, symbols, query); err != nil {
			fmt.Fprintln(cmd.ErrOrStderr(), "kprof:", text.Printable(err.Error()))
			failure = exitStatus(1)
		} else if _, err := answer.WriteTo(cmd.OutOrStdout()); err != nil {
			return err
		}
	}
	return failure
}
