// Package summary writes the lines that follow a recording: what was sampled, what was written, and what to do next.
package summary

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/recorder"
	"github.com/kprof/kprof/internal/sampler"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/view/output"
	"github.com/kprof/kprof/internal/view/report"
)

var moduleSourceNotes = map[string]string{
	"kallmodsyms": "from kallmodsyms (exact)",
	"ranges":      "from modules.builtin.ranges (exact)",
	"dwarf":       "from the source files in the kernel's DWARF",
	"inferred":    "inferred from kallsyms",
	"none":        "none, so their time counts as vmlinux",
}

// Write describes a recording and the outputs that it was written to.
func Write(w io.Writer, result recorder.Result, written output.List) error {
	p := result.Profile
	noun := "samples"
	if result.Samples == 1 {
		noun = "sample"
	}
	fmt.Fprintf(w, "%d %s in %v, %d lost.\n", result.Samples, noun, time.Duration(p.DurationNanos).Round(time.Millisecond), result.Lost.Samples)
	if line := describeStacks(&result.Stats); line != "" {
		fmt.Fprintln(w, line)
	}
	for _, line := range describeNamelessCode(p) {
		fmt.Fprintln(w, line)
	}
	notes := schema.ParseComments(p.Comments)
	fmt.Fprintf(w, "Built-in modules: %s.\n", moduleSourceNotes[notes.Value(schema.KeyModuleSource)])
	// Even a profile with no samples may have left out much kworker time.
	var findings strings.Builder
	if err := report.WriteSummary(&findings, p); err != nil {
		return err
	}
	if findings.Len() > 0 {
		fmt.Fprintf(w, "\n%s\n", &findings)
	}
	for _, o := range written {
		switch path := shellWord(o.Path); {
		case o.Path == "-":
		case len(p.Sample) == 0 || o.Format == "folded":
			fmt.Fprintf(w, "Wrote %s.\n", path)
		case o.Format == output.Firefox:
			fmt.Fprintf(w, "Wrote %s. Load it in the Firefox Profiler or Perfetto.\n", path)
		case o.Format == "pprof":
			fmt.Fprintf(w, "Wrote %[1]s. Next: kprof report %[1]s, kprof flame %[1]s or go tool pprof %[1]s\n", path)
		default:
			fmt.Fprintf(w, "Wrote %s. Open it in a browser.\n", path)
		}
	}
	return nil
}

// describeStacks says how many user stacks are complete, or returns "" if there were none.
// The line calls them "whole" because scripts match it.
func describeStacks(stats *recorder.Stats) string {
	total, complete := stats.AllUserStacks(), stats.CompleteStacks()
	switch total {
	case 0:
		return ""
	case complete:
		return "User stacks: 100% complete."
	}
	// The share is rounded down, so that it is never 100% while a stack is incomplete.
	return fmt.Sprintf("User stacks: %.1f%% complete; the commonest reason for the rest is %s.", float64(1000*complete/total)/10, stats.CommonestFailure())
}

// shellWord quotes a path so that it can be pasted into a shell.
func shellWord(path string) string {
	if strings.ContainsAny(path, " \t\n'\"\\$`*?[]()<>|&;#~!{}") {
		path = "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
	}
	return text.Printable(path)
}

// WhyEmpty gives the likeliest reason that a recording has no samples, and what to try instead.
func WhyEmpty(config *sampler.Config, result recorder.Result) string {
	var subject string
	switch {
	case config.Children:
		subject = "the command"
	case config.PIDs != nil:
		subject = "the chosen processes"
	case config.TIDs != nil:
		subject = "the chosen threads"
	case config.Users != nil:
		subject = "the processes of the chosen users"
	case config.CgroupDir != "":
		subject = "the cgroup"
	}
	if subject != "" && config.CPUs != nil {
		subject += ", on the chosen CPUs,"
	}
	length := time.Duration(result.Profile.DurationNanos)
	switch {
	case result.Lost.Samples > 0:
		return "every sample was lost"
	case config.Events[0].Kind >= sampler.PacedCounter && config.Period <= 1:
		// A paced event that is rare is sampled every time.
		return fmt.Sprintf("%s had no %s event; record for longer, or while the work is going on", cmp.Or(subject, "the machine"), config.Events[0].Name)
	case config.Events[0].Kind != sampler.Clock:
		return fmt.Sprintf("there were too few %s for a sample; record for longer, or sample more often with -c", config.Events[0].Name)
	case length < 3*time.Duration(result.Profile.Period):
		return fmt.Sprintf("it lasted %v, and samples are %v apart; record for longer, or raise -F",
			length.Round(10*time.Microsecond), time.Duration(result.Profile.Period).Round(10*time.Microsecond))
	case subject == "":
		return "the CPUs were idle; --idle keeps those samples, and --off-cpu shows what is waiting"
	}
	return subject + " used too little CPU to be sampled; --off-cpu shows the waiting, and a higher -F sees more"
}
