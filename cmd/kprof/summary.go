package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/recorder"
	"github.com/kprof/kprof/internal/sampler"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/unwind"
	"github.com/kprof/kprof/internal/view/report"
)

var moduleSourceNotes = map[string]string{
	"kallmodsyms": "from kallmodsyms (exact)",
	"ranges":      "from modules.builtin.ranges (exact)",
	"dwarf":       "from the source files in the kernel's DWARF",
	"inferred":    "inferred from kallsyms",
	"none":        "none, so their time counts as vmlinux",
}

func writeSummary(w io.Writer, result recorder.Result, written outputs) error {
	p := result.Profile
	fmt.Fprintf(w, "%d samples in %v, %d lost.\n", result.Samples, time.Duration(p.DurationNanos).Round(time.Millisecond), result.Lost.Samples)
	if line := describeStacks(&result.Stats); line != "" {
		fmt.Fprintln(w, line)
	}
	notes := schema.ParseComments(p.Comments)
	fmt.Fprintf(w, "Built-in modules: %s.\n", moduleSourceNotes[notes.Fact(schema.KeyModuleSource)])
	if len(p.Sample) > 0 {
		fmt.Fprintln(w)
		if err := report.WriteSummary(w, p); err != nil {
			return err
		}
		fmt.Fprintln(w)
	}
	for _, o := range written {
		switch path := shellWord(o.path); {
		case o.path == "-":
		case len(p.Sample) == 0 || o.format == "folded":
			fmt.Fprintf(w, "Wrote %s.\n", path)
		case o.format == "pprof":
			fmt.Fprintf(w, "Wrote %[1]s. Next: kprof report %[1]s, kprof flame %[1]s or go tool pprof %[1]s\n", path)
		default:
			fmt.Fprintf(w, "Wrote %s. Open it in a browser.\n", path)
		}
	}
	return nil
}

func describeStacks(stats *recorder.Stats) string {
	total, byOutcome := stats.AllUserStacks(), stats.UserStacks[:]
	whole := byOutcome[unwind.Complete]
	switch total {
	case 0:
		return ""
	case whole:
		return "User stacks: 100% whole."
	}
	failures := byOutcome[unwind.Complete+1:]
	commonest := unwind.Complete + 1 + unwind.Outcome(slices.Index(failures, slices.Max(failures)))
	// Rounded down, so that only all is 100%.
	return fmt.Sprintf("User stacks: %.1f%% whole; the commonest reason for the rest is %v.", float64(1000*whole/total)/10, commonest)
}

func shellWord(path string) string {
	if strings.ContainsAny(path, " \t\n'\"\\$`*?[]()<>|&;#~!{}") {
		path = "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
	}
	return text.Printable(path)
}

func whyEmpty(config *sampler.Config, result recorder.Result) string {
	var subject string
	switch {
	case config.Children:
		subject = "the command"
	case config.PIDs != nil:
		subject = "the chosen processes"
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
	case !config.Event.IsClock():
		return fmt.Sprintf("there were too few %s for a sample; record for longer, or sample more often with -c", config.Event.Name)
	case length < 3*time.Duration(result.Profile.Period):
		return fmt.Sprintf("it lasted %v, and samples are %v apart; record for longer, or raise -F",
			length.Round(10*time.Microsecond), time.Duration(result.Profile.Period).Round(10*time.Microsecond))
	case subject == "":
		return "the CPUs were idle; --idle keeps those samples, and --off-cpu shows what is waiting"
	}
	return subject + " used too little CPU to be sampled; --off-cpu shows the waiting, and a higher -F sees more"
}
