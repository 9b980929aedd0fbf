package sampler

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/schema"
)

// Config says what to sample.
type Config struct {
	Event Event
	// Frequency is samples a second on each CPU. Period, if it is set, is events a sample and takes its place.
	Frequency, Period uint64

	CPUs      []int    // nil for all, including those that come online later
	PIDs      []uint32 // with the children that they start
	Children  bool     // the processes that kprof itself starts
	CgroupDir string
	Idle      bool
	OffCPU    bool
	// Causes follows work from who asked for it to who did it, and with OffCPU waits to their wakers.
	Causes bool

	// CopyStacks turns unwinding in the kernel off.
	CopyStacks bool
	Warn       func(format string, args ...any)
}

// ChoosesProcesses reports whether only some processes are wanted.
func (c *Config) ChoosesProcesses() bool { return len(c.PIDs) > 0 || c.Children }

// clockPeriod is the nanoseconds between ticks, or zero for an event that is not a clock.
func (c *Config) clockPeriod() uint64 {
	switch {
	case !c.Event.IsClock():
		return 0
	case c.Period != 0:
		return c.Period
	}
	return 1e9 / c.Frequency
}

// Event is something that the kernel counts.
type Event struct {
	Name string
	// DefaultPeriod is set for an event that comes in bursts, which the kernel's search for a frequency follows badly.
	DefaultPeriod uint64

	kind   uint32
	config uint64
}

// Events lists what can be sampled. The first is the default.
var Events = []Event{
	{"cpu-clock", 0, unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_CPU_CLOCK},
	{"cycles", 0, unix.PERF_TYPE_HARDWARE, unix.PERF_COUNT_HW_CPU_CYCLES},
	{"instructions", 0, unix.PERF_TYPE_HARDWARE, unix.PERF_COUNT_HW_INSTRUCTIONS},
	{"cache-misses", 0, unix.PERF_TYPE_HARDWARE, unix.PERF_COUNT_HW_CACHE_MISSES},
	{"branch-misses", 0, unix.PERF_TYPE_HARDWARE, unix.PERF_COUNT_HW_BRANCH_MISSES},
	{"page-faults", 53, unix.PERF_TYPE_SOFTWARE, unix.PERF_COUNT_SW_PAGE_FAULTS},
}

// IsClock reports whether the event counts nanoseconds.
func (e Event) IsClock() bool { return e == Events[0] }

// ValueType is what a sample of the event counts.
func (e Event) ValueType() schema.ValueType {
	if e.IsClock() {
		return schema.ValueType{Type: schema.TypeCPU, Unit: "nanoseconds"}
	}
	return schema.ValueType{Type: e.Name, Unit: "count"}
}

// ParseEvent finds an event by its name.
func ParseEvent(name string) (Event, error) {
	var names []string
	for _, event := range Events {
		if event.Name == name {
			return event, nil
		}
		names = append(names, event.Name)
	}
	return Event{}, fmt.Errorf("there is no event %q; choose one of %s", name, strings.Join(names, ", "))
}

const maxCPUs = 8192

// ParseCPUList reads a list such as 0,2-5.
func ParseCPUList(list string) ([]int, error) {
	var cpus []int
	for part := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(strings.TrimSpace(part), "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.Atoi(from)
		last, lastErr := strconv.Atoi(to)
		if errors.Join(firstErr, lastErr) != nil || first > last || last >= maxCPUs {
			return nil, fmt.Errorf("%q is not a CPU list; write one like 0,2-5", list)
		}
		for cpu := first; cpu <= last; cpu++ {
			cpus = append(cpus, cpu)
		}
	}
	slices.Sort(cpus)
	return slices.Compact(cpus), nil
}

func onlineCPUs() (cpus []int, list string, err error) {
	contents, err := os.ReadFile("/sys/devices/system/cpu/online")
	if err != nil {
		return nil, "", fmt.Errorf("cannot list the CPUs: %w; mount sysfs on /sys", err)
	}
	list = strings.TrimSpace(string(contents))
	cpus, err = ParseCPUList(list)
	return cpus, list, err
}

// Sysctl reads a number under /proc/sys/kernel.
func Sysctl(name string) (value int, ok bool) {
	contents, _ := os.ReadFile("/proc/sys/kernel/" + name)
	value, err := strconv.Atoi(strings.TrimSpace(string(contents)))
	return value, err == nil
}

func maxKernelFrames() int {
	if limit, ok := Sysctl("perf_event_max_stack"); ok && limit > 0 {
		return min(limit, int(bpfLimitMAX_KERNEL_FRAMES))
	}
	return int(bpfLimitMAX_KERNEL_FRAMES)
}

// check finds the mistakes that the kernel would answer with a bare EINVAL, or not at all.
func (c *Config) check() error {
	rate := c.Frequency
	if c.Event.IsClock() && c.Period != 0 {
		rate = 1e9 / c.Period
	}
	if limit, ok := Sysctl("perf_event_max_sample_rate"); ok && rate > uint64(limit) && (c.Period == 0 || c.Event.IsClock()) {
		return fmt.Errorf("%d Hz is above the kernel's limit of %d; use -F %d or less, or raise the sysctl kernel.perf_event_max_sample_rate", rate, limit, limit)
	}
	online, list, err := onlineCPUs()
	// Running out while loading would look like a kernel that lacks BPF features.
	const filesBesideCPUs = 48
	var files unix.Rlimit
	if needed := uint64(filesBesideCPUs + 3*len(online)); unix.Getrlimit(unix.RLIMIT_NOFILE, &files) == nil && files.Cur < needed {
		return fmt.Errorf("kprof needs %d open files here, and the limit is %d; %s", needed, files.Cur, fileLimitFix)
	}
	for _, cpu := range c.CPUs {
		if err == nil && !slices.Contains(online, cpu) {
			return fmt.Errorf("CPU %d is not online; choose from %s", cpu, list)
		}
	}
	return err
}
