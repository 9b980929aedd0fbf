package sampler

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/kprof/kprof/internal/base/testenv"
	"github.com/kprof/kprof/internal/sampler/inspect"
	"github.com/kprof/kprof/internal/schema"
)

func describe(events []Event) (words []string) {
	for _, e := range events {
		words = append(words, fmt.Sprintf("%s=%s/%s", e.Name, e.ValueType().Type, e.ValueType().Unit))
	}
	return words
}

func TestEventsAndTheirSampleTypes(t *testing.T) {
	testenv.NeedRoot(t)
	for list, want := range map[string]string{
		"locks, allocs pages,locks":              "locks=lock_wait/nanoseconds allocs=alloc_space/bytes pages=page_space/bytes",
		"cpu-clock:k,task-clock,cs":              "cpu-clock:k=cpu/nanoseconds task-clock=task-clock/nanoseconds context-switches=context-switches/count",
		"page-faults:k,page-faults:u,faults:uk":  "page-faults:k=page-faults:k/count page-faults:u=page-faults:u/count page-faults=page-faults/count",
		"kmem:kmalloc:k,syscalls:sys_enter_dup?": "kmem:kmalloc=kmalloc/count syscalls:sys_enter_dup2=sys_enter_dup2/count syscalls:sys_enter_dup3=sys_enter_dup3/count",
	} {
		events, err := ParseEvents(strings.Fields(strings.ReplaceAll(list, ", ", ",")))
		if got := strings.Join(describe(events), " "); err != nil || got != want {
			t.Errorf("%s gave %s, %v", list, got, err)
		}
	}
}

func TestViewsKnowThePacedCounters(t *testing.T) {
	for _, e := range NamedEvents() {
		if schema.IsPacedCounter(e.Name) != (e.Kind == PacedCounter) {
			t.Errorf("schema is wrong about %s", e.Name)
		}
	}
}

func TestMistakesInEventsAreExplained(t *testing.T) {
	testenv.NeedRoot(t)
	for list, want := range map[string]string{
		"lock":                          "near matches: locks",
		"kmalloc":                       "near matches: kmem:kmalloc",
		"kmem:kmaloc":                   "near matches: kmem:kmalloc",
		"mem:kmalloc":                   "near matches: kmem:kmalloc",
		"nomodule:qqq_zzz":              "modprobe",
		"vfs_readv":                     "func:vfs_readv",
		"func:vfs_raed":                 "near matches: func:vfs_read",
		"kprobe:vfs_read":               "write func:vfs_read",
		"fentry:vmlinux:vfs_read":       "write func:vfs_read",
		"probe:vfs_read":                "write func:vfs_read",
		"tracepoint:sched:sched_switch": "write sched:sched_switch",
		"func:":                         "like func:vfs_read",
		"func:vfs_*":                    "one kernel function",
		"cycles:pp":                     "use :k or :u",
		"allocs:u":                      "only in the kernel",
		"locks,":                        "is empty",
		"sched:[":                       "not a pattern",
		"syscalls:sys_enter_*":          "the limit is 128",
		"func:bpf_ktime_get_ns":         "tracing itself calls it",
	} {
		_, err := ParseEvents([]string{list})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", list, err, want)
		}
	}
}

func TestCallsOfTracingAreRefused(t *testing.T) {
	testenv.NeedRoot(t)
	for _, name := range []string{"migrate_disable", "__rcu_read_lock", "percpu_array_map_lookup_elem", "copy_from_kernel_nofault", "preempt_count_add"} {
		kernel := &catalog{symbols: map[string][]function{name: {{symbol: name}}}}
		if _, err := kernel.function(name); err == nil || !strings.Contains(err.Error(), "tracing itself calls it") {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestFunctionIsFoundUnderTheCompilersName(t *testing.T) {
	kernel := &catalog{symbols: map[string][]function{
		"cloned": {{symbol: "cloned.isra.0"}}, "twice": {{symbol: "twice"}, {symbol: "twice"}},
		"split": {{symbol: "split.part.0"}}, "both": {{symbol: "both"}, {symbol: "both.part.0"}},
	}}
	for name, want := range map[string]string{
		"cloned": "cloned.isra.0", "both": "both", "both.part.0": "both.part.0", "twice": "has 2 functions", "split": "near matches: func:split.part.0",
	} {
		if f, err := kernel.onlySymbol(name); f.symbol != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s gave %q, %v", name, f.symbol, err)
		}
	}
}

func FuzzParseEvent(f *testing.F) {
	for _, seed := range []string{"locks", "cycles:k", "kmem:km*:u", "a:b:c", ":", "sched:[a-"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, spelling string) {
		if strings.HasPrefix(spelling, "func:") {
			return // it would attach to the running kernel
		}
		kernel := &catalog{tracepoints: []inspect.Tracepoint{{Group: "kmem", Name: "kmalloc"}}, symbols: map[string][]function{}}
		if events, err := parseEvent(spelling, kernel); err == nil && len(events) == 0 || err != nil && !errors.As(err, new(SpellingError)) {
			t.Errorf("%q gave %v, %v", spelling, events, err)
		}
	})
}
