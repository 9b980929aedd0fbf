package sampler

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/sampler/inspect"
	"github.com/kprof/kprof/internal/schema"
)

// MaxEvents is how many events one recording can have.
const MaxEvents = int(bpfLimitMAX_EVENTS)

// EventKind says how an event is sampled.
type EventKind uint8

// The kinds of event. Those up to PacedCounter are perf events, opened on each CPU.
const (
	Clock        EventKind = iota
	Counter                // the kernel chooses which of its events to sample
	PacedCounter           // kprof sees each event and chooses, as it does for all the kinds below
	Tracepoint
	SystemCall
	Function
	Locks
	Allocs
	Pages
)

// Event is something that the kernel counts.
type Event struct {
	Name string // as it is spelled for -e
	Kind EventKind
	// About says what one of NamedEvents counts.
	About string

	typeName             string // if it is not schema.TypeOfEvent's
	skipUser, skipKernel bool
	perfType             uint32
	perfConfig           uint64
	// defaultPeriod is set for a counter that comes in bursts, which the kernel's search for a frequency follows badly.
	defaultPeriod uint64
	tracepoint    inspect.Tracepoint
	function      function
}

func software(name string, kind EventKind, config uint64, about string) Event {
	return Event{Name: name, Kind: kind, About: about, perfType: unix.PERF_TYPE_SOFTWARE, perfConfig: config}
}

func hardware(name string, config uint64, about string) Event {
	return Event{Name: name, Kind: Counter, About: about, perfType: unix.PERF_TYPE_HARDWARE, perfConfig: config}
}

// CPUClock is the default event.
var CPUClock = software(schema.EventClock, Clock, unix.PERF_COUNT_SW_CPU_CLOCK, "CPU time; the default")

// NamedEvents lists the events that are neither tracepoints nor functions.
func NamedEvents() []Event {
	const cgroupSwitches = 11
	pageFaults := software("page-faults", Counter, unix.PERF_COUNT_SW_PAGE_FAULTS, "page faults")
	pageFaults.defaultPeriod = 53
	return []Event{
		CPUClock,
		hardware("cycles", unix.PERF_COUNT_HW_CPU_CYCLES, "CPU cycles, even where interrupts are off"),
		hardware("instructions", unix.PERF_COUNT_HW_INSTRUCTIONS, "instructions retired"),
		hardware("cache-misses", unix.PERF_COUNT_HW_CACHE_MISSES, "misses of the last level of cache"),
		hardware("branch-misses", unix.PERF_COUNT_HW_BRANCH_MISSES, "mispredicted branches"),
		pageFaults,
		{Name: schema.EventLocks, Kind: Locks, About: "time spent waiting for kernel locks"},
		{Name: schema.EventAllocs, Kind: Allocs, About: "bytes and objects from kmalloc and the slab caches"},
		{Name: schema.EventPages, Kind: Pages, About: "bytes from the page allocator"},
		software("task-clock", Clock, unix.PERF_COUNT_SW_CPU_CLOCK, "CPU time, under perf's other name"),
		software("minor-faults", PacedCounter, unix.PERF_COUNT_SW_PAGE_FAULTS_MIN, "page faults that needed no I/O"),
		software("major-faults", PacedCounter, unix.PERF_COUNT_SW_PAGE_FAULTS_MAJ, "page faults that needed I/O"),
		software("context-switches", PacedCounter, unix.PERF_COUNT_SW_CONTEXT_SWITCHES, "threads that leave a CPU"),
		software("cpu-migrations", PacedCounter, unix.PERF_COUNT_SW_CPU_MIGRATIONS, "threads that go on running on another CPU"),
		software("cgroup-switches", PacedCounter, cgroupSwitches, "context switches to another cgroup"),
		software("alignment-faults", PacedCounter, unix.PERF_COUNT_SW_ALIGNMENT_FAULTS, "unaligned accesses that the kernel fixed up"),
		software("emulation-faults", PacedCounter, unix.PERF_COUNT_SW_EMULATION_FAULTS, "instructions that the kernel emulated"),
	}
}

// perfAliases are perf's other names for some of those.
var perfAliases = map[string]string{"cs": "context-switches", "migrations": "cpu-migrations", "faults": "page-faults", "cpu-cycles": "cycles"}

// NamedEvent returns one of NamedEvents.
func NamedEvent(name string) (Event, bool) {
	events := NamedEvents()
	i := slices.IndexFunc(events, func(e Event) bool { return e.Name == name || e.Name == perfAliases[name] })
	if i < 0 {
		return Event{}, false
	}
	return events[i], true
}

// IsHardware reports whether the event needs a PMU.
func (e Event) IsHardware() bool { return e.Kind == Counter && e.perfType == unix.PERF_TYPE_HARDWARE }

// ValueType is the main thing that a sample of the event counts.
func (e Event) ValueType() schema.ValueType {
	value := schema.ValueType{Type: e.typeName, Unit: "count"}
	if value.Type == "" {
		value.Type = schema.TypeOfEvent(e.Name)
	}
	switch e.Kind {
	case Clock, Locks:
		value.Unit = "nanoseconds"
	case Allocs, Pages:
		value.Unit = "bytes"
	default:
	}
	return value
}

// SpellingError is a mistake in how events were asked for, and not something that the machine lacks.
type SpellingError struct{ error }

func misspelled(format string, args ...any) error { return SpellingError{fmt.Errorf(format, args...)} }

// ParseEvents finds the events of some comma lists. It asks the running kernel about tracepoints and functions, which takes privileges.
func ParseEvents(lists []string) (events []Event, err error) {
	defer liftMemlock()()
	kernel := new(catalog)
	for spelling := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		found, err := parseEvent(strings.TrimSpace(spelling), kernel)
		if err != nil {
			return nil, err
		}
		for _, e := range found {
			if !slices.ContainsFunc(events, func(other Event) bool { return other.Name == e.Name }) {
				events = append(events, e)
			}
		}
		if len(events) > MaxEvents {
			return nil, misspelled("%s makes %d events, and the limit is %d; choose fewer, or for all system calls use raw_syscalls:sys_enter and report --by syscall",
				spelling, len(events), MaxEvents)
		}
	}
	separateTypes(events)
	return events, nil
}

// separateTypes gives its whole name as its type to an event whose usual type is taken, or is that of another event too.
func separateTypes(events []Event) {
	uses := map[string]int{}
	for _, fixed := range []schema.ValueType{schema.Samples, schema.OffCPU, schema.Waits, schema.LockWaits, schema.AllocObjects} {
		uses[fixed.Type]++
	}
	for _, e := range events {
		uses[e.ValueType().Type]++
	}
	for i, e := range events {
		if uses[e.ValueType().Type] > 1 && strings.Contains(e.Name, ":") {
			events[i].typeName = e.Name
		}
	}
}

func parseEvent(spelling string, kernel *catalog) ([]Event, error) {
	name, modes := schema.CutModes(spelling)
	events, err := findEvents(name, kernel)
	if modes == "" || strings.Contains(modes, "k") && strings.Contains(modes, "u") {
		return events, err
	}
	for i := range events {
		switch e := &events[i]; {
		case e.Kind <= PacedCounter:
			e.Name, e.skipUser, e.skipKernel = e.Name+":"+modes[:1], modes[0] == 'k', modes[0] == 'u'
		case modes[0] == 'u' && e.Kind != SystemCall:
			return nil, misspelled("%s happens only in the kernel, so :u would keep nothing; leave it out", name)
		}
	}
	return events, err
}

// functionProbes are what bpftrace and perf probe write in place of func.
var functionProbes = []string{"kprobe", "kfunc", "fentry", "probe"}

func findEvents(name string, kernel *catalog) ([]Event, error) {
	group, rest, hasGroup := strings.Cut(name, ":")
	named, isNamed := NamedEvent(group)
	switch {
	case name == "":
		return nil, misspelled("an event's name is empty; give names such as cpu-clock,locks")
	case isNamed && !hasGroup:
		return []Event{named}, nil
	case isNamed:
		return nil, misspelled("%s: kprof has no modifier :%s; use :k or :u, or leave it out", name, rest)
	case group == "func" && hasGroup:
		f, err := kernel.function(rest)
		return []Event{{Name: name, Kind: Function, function: f}}, err
	case hasGroup && slices.Contains(functionProbes, group):
		return nil, misspelled("kprof does not spell events like %s; write func:%s", name, rest[strings.LastIndex(rest, ":")+1:])
	case group == "tracepoint" && strings.Contains(rest, ":"):
		return nil, misspelled("kprof does not spell events like %s; write %s", name, rest)
	case hasGroup:
		return kernel.matching(group, rest)
	}
	return nil, unknownEvent(name, kernel)
}

// unknownEvent also suggests tracepoints and functions, if kprof may look them up.
func unknownEvent(name string, kernel *catalog) error {
	var names []string
	for _, e := range NamedEvents() {
		names = append(names, e.Name)
	}
	near := text.Near(name, slices.Values(names))
	if len(near) == 0 || !strings.Contains(name, "-") {
		near = append(near, kernel.nearTracepoints(name)...)
	}
	if len(near) == 0 && kernel.hasFunction(name) {
		near = []string{"func:" + name}
	}
	if len(near) == 0 {
		return misspelled("there is no event %q; choose one of %s, or one that kprof events lists", name, strings.Join(names, ", "))
	}
	return misspelled("there is no event %q; near matches: %s; kprof events lists them all", name, strings.Join(near[:min(len(near), 5)], ", "))
}
