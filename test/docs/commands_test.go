package docs

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"testing"

	h "github.com/kprof/kprof/test/harness"
)

// unrunnable has a pattern for each kind of command that is not run, and the reason. kprof's own still have their flags parsed.
var unrunnable = map[string]string{
	`^(make|go test) `:                   "it is a test or a benchmark itself",
	`^sudo (apt|systemctl) `:             "it changes the machine; make test-packages and test-service cover it",
	`-e func:`:                           "it needs fentry or kprobes; make test-kernels covers it",
	`--module-source ranges`:             "it needs a kernel that was built with modules.builtin.ranges",
	`^scripts/score-inference exact \w+`: "it needs the output of --module-source ranges",
}

func whyUnrunnable(command string) string {
	for pattern, reason := range unrunnable {
		if regexp.MustCompile(pattern).MatchString(command) {
			return reason
		}
	}
	return ""
}

// The commands of a block run in order in one folder, as a reader would type them.
func TestCodeBlocksRun(t *testing.T) {
	files := makeStandIns(t)
	for _, p := range readPages(t) {
		for _, b := range p.blocks {
			t.Run(b.name, func(t *testing.T) {
				t.Parallel()
				sh := newShell(t, files)
				for _, command := range b.commands {
					if reason := whyUnrunnable(command); reason != "" {
						t.Logf("not run, since %s: %s", reason, command)
					} else {
						sh.run(command)
					}
				}
			})
		}
	}
}

func TestEveryReasonNotToRunIsNeeded(t *testing.T) {
	var commands []string
	for _, p := range readPages(t) {
		for _, b := range p.blocks {
			commands = append(commands, b.commands...)
		}
	}
	for pattern := range unrunnable {
		if !slices.ContainsFunc(commands, regexp.MustCompile(pattern).MatchString) {
			t.Errorf("no command matches %s", pattern)
		}
	}
}

var (
	codeSpan = regexp.MustCompile("`([^`\n]+)`")
	// This finds kprof's command, if one is named, and its arguments up to any that belong to the shell or to another program.
	invocation = regexp.MustCompile(`^(?:sudo )?kprof( [a-z]+)?( .*?)??(?: -- .*| [|>].*)?$`)
	// The page that compares kprof with perf leaves kprof's name out, in the last column of its tables.
	lastCell    = regexp.MustCompile(`(?m)\|([^|\n]*)\|$`)
	bareCommand = regexp.MustCompile("`((?:record|report|serve|flame|annotate|events)\\b[^`]*)`")
)

// Commands in sentences and tables have placeholders, so they are only parsed. With --help, kprof stops after that.
func TestCommandsThatAreNotRunParse(t *testing.T) {
	for _, p := range readPages(t) {
		var commands []string
		for _, span := range codeSpan.FindAllStringSubmatch(p.prose, -1) {
			commands = append(commands, span[1])
		}
		if strings.HasSuffix(p.path, "/perf.md") {
			for _, span := range bareCommand.FindAllStringSubmatch(strings.Join(lastCell.FindAllString(p.prose, -1), "\n"), -1) {
				commands = append(commands, "kprof "+span[1])
			}
		}
		for _, b := range p.blocks {
			commands = append(commands, slices.DeleteFunc(b.commands, func(command string) bool { return whyUnrunnable(command) == "" })...)
		}
		for _, command := range commands {
			// This is the name of a comment in a profile.
			if command == "kprof format" {
				continue
			}
			if parts := invocation.FindStringSubmatch(command); parts != nil {
				help := h.Command(t, h.Kprof(t), strings.Fields(parts[1]+" --help"+parts[2])...)
				if help.Status() != 0 || !strings.Contains(help.Out.String(), "Usage:\n  kprof"+parts[1]) {
					t.Errorf("%s: %s: %s", p.path, command, cmp.Or(help.Err.String(), "there is no such command"))
				}
			}
		}
	}
}
