//go:build manual

package main

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// With this tag, "kprof manual" prints kprof(1). cobra's generator would read the help as Markdown, and run its examples together.
func init() {
	if len(os.Args) == 2 && os.Args[1] == "manual" {
		writeManual(os.Stdout, newRootCommand(new(console)))
		os.Exit(0)
	}
}

func writeManual(w io.Writer, root *cobra.Command) {
	fmt.Fprintf(w, ".TH KPROF 1 \"\" \"kprof %s\" \"User Commands\"\n.ad l\n.nh\n", version)
	fmt.Fprintf(w, ".SH NAME\nkprof \\- %s\n", roff(root.Short))
	fmt.Fprintf(w, ".SH SYNOPSIS\n.nf\n%s\n", roff(root.UseLine()))
	for _, command := range root.Commands() {
		fmt.Fprintln(w, roff(command.UseLine()))
	}
	fmt.Fprint(w, ".fi\n.SH DESCRIPTION\n")
	writeHelp(w, root)
	for _, command := range root.Commands() {
		fmt.Fprintf(w, ".SH KPROF %s\n", strings.ToUpper(command.Name()))
		writeHelp(w, command)
		command.Flags().VisitAll(func(flag *pflag.Flag) { writeFlag(w, flag) })
	}
	fmt.Fprint(w, `.SH EXIT STATUS
0 when done, 1 on failure and 2 for wrong usage. With a command to profile, that command's status.
.SH FILES
.TP
.I /etc/kprof/kprof.env
The flags and credentials of kprof.service.
.TP
.I /var/lib/kprof
The profiles that the service keeps.
.TP
.I /usr/share/doc/kprof
The rest of the manual.
.SH SEE ALSO
.BR perf (1)
`)
}

// writeHelp keeps the layout of indented paragraphs, which are examples and tables.
func writeHelp(w io.Writer, command *cobra.Command) {
	help := command.Long
	if help == "" {
		help = command.Short + "."
	}
	for paragraph := range strings.SplitSeq(help, "\n\n") {
		if strings.HasPrefix(paragraph, " ") {
			fmt.Fprintf(w, ".PP\n.nf\n%s\n.fi\n", roff(paragraph))
		} else {
			fmt.Fprintf(w, ".PP\n%s\n", roff(paragraph))
		}
	}
}

func writeFlag(w io.Writer, flag *pflag.Flag) {
	if flag.Hidden {
		return
	}
	names := "--" + flag.Name
	if flag.Shorthand != "" {
		names = "-" + flag.Shorthand + ", " + names
	}
	value, usage := pflag.UnquoteUsage(flag)
	if preset := strings.Trim(flag.DefValue, "[]"); preset != "" && preset != "0" && preset != "false" {
		usage += " (default " + strings.ReplaceAll(preset, ",", ", ") + ")"
	}
	fmt.Fprintf(w, ".TP\n\\fB%s\\fR \\fI%s\\fR\n%s\n", roff(names), roff(value), roff(usage))
}

func roff(text string) string {
	return `\&` + strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "\n.", "\n\\&.").Replace(text)
}
