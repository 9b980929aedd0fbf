//go:build guest

package guest

import (
	"flag"
	"slices"
	"strings"
	"testing"
)

var onlyScripts = flag.String("scripts", "", "run only these scripts of testdata, parted by commas")

// stressScript takes minutes, so it runs only if -scripts names it.
const stressScript = "stress"

// topic is a script of testdata, what the guest needs for it, and the checks on what it leaves.
type topic struct {
	script string
	// kernels names the guests that run the script, or is empty for all.
	kernels            string
	workloads, modules []string
	checks             []check
}

type check struct {
	name string
	run  func(*testing.T, results)
}

// The other guests run only kinds, and short scripts of their own.
const mainGuests = "5.10 6.1 6.12 newest rt arm64"

// The oldest and the newest kernel differ most, so they run the slow scripts.
// PREEMPT_RT runs softirqs in threads, and never in the idle task.
// The faults come last, because lockdown cannot be undone.
var topics = []topic{
	{crowdScript, "generic", nil, nil, crowdChecks},
	{"kinds", "", []string{"known", "wakers", "watches", "lockers", "targets"}, []string{"loop"}, kindChecks},
	{"cache", "generic arm64-5.10 arm64-16k", []string{"traced"}, []string{"dummy"}, cacheChecks},
	{walkerScript, "6.1 arm64-newest", nil, nil, walkerChecks},
	{"fallbacks", "6.1 arm64-6.12", []string{"pretend", "waits", "wakers", "known"}, nil, fallbackChecks},
	{"basics", "5.10 6.1 6.12 newest arm64", []string{"waits"}, []string{"loop"}, basicChecks},
	{"locks", mainGuests, []string{"contend"}, nil, lockChecks},
	{"rtlocks", "rt", []string{"bursts"}, nil, rtLockChecks},
	{"skipped", mainGuests, []string{"ticks", "bpfmap", "traced"}, nil, skippedTickChecks},
	{"softirq", "5.10 6.1 6.12 newest arm64", []string{"bursts"}, nil, softirqChecks},
	{"kvm", "5.10 6.1 6.12 newest", []string{"vcpu"}, []string{"kvm-amd"}, kvmChecks},
	{"pmu", "arm64", []string{"ticks", "waits"}, nil, pmuChecks},
	{"annotate", "arm64", nil, nil, annotateChecks},
	{"pidwrap", "5.10 newest rt", []string{"forks"}, nil, pidWrapChecks},
	{"causes", mainGuests, []string{"writers", "watches", "uring", "wakers"}, []string{"loop", "btrfs"}, causeChecks},
	{"events", mainGuests, []string{"lockers"}, []string{"loop", "btrfs"}, eventChecks},
	{pythonScript, "5.10 arm64", nil, nil, pythonChecks},
	{cgoScript, "arm64", nil, nil, cgoChecks},
	{stressScript, "5.10 6.12 newest rt", nil, []string{"loop"}, stressChecks},
	{"filesystems", "5.10 newest", nil, []string{"loop", "overlay", "btrfs"}, filesystemChecks},
	{"faults", "5.10 newest", []string{"limited"}, []string{"loop"}, faultChecks},
}

func (k kernel) topics() (chosen []topic) {
	for _, topic := range topics {
		suits := topic.kernels == "" || slices.Contains(strings.Fields(topic.kernels), k.name)
		if suits && (*onlyScripts == "" && topic.script != stressScript || slices.Contains(strings.Split(*onlyScripts, ","), topic.script)) {
			chosen = append(chosen, topic)
		}
	}
	return chosen
}

func TestKernels(t *testing.T) {
	for name := range strings.SplitSeq(*onlyScripts, ",") {
		if name != "" && !slices.ContainsFunc(topics, func(topic topic) bool { return topic.script == name }) {
			t.Fatalf("there is no script %q in testdata", name)
		}
	}
	for _, k := range kernels {
		t.Run(k.name, func(t *testing.T) {
			t.Parallel()
			chosen := k.topics()
			if len(chosen) == 0 {
				t.Skipf("this guest runs none of %q", *onlyScripts)
			}
			files := k.boot(t, chosen)
			for _, topic := range chosen {
				for _, c := range topic.checks {
					t.Run(c.name, func(t *testing.T) { c.run(t, files) })
				}
			}
			t.Run("kernel is unharmed", func(t *testing.T) {
				if complaints, ok := files["complaints"]; !ok || complaints != "" {
					t.Errorf("the kernel's log: %q", complaints)
				}
			})
		})
	}
}
