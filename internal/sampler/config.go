package sampler

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Config says what to sample.
type Config struct {
	// Events has at least one. The first is the profile's default.
	Events []Event
	// Frequency is samples a second on each CPU. Period, if it is set, is events a sample and takes its place.
	// Beside other events, a clock keeps to Frequency.
	Frequency, Period uint64
	// HoldFrequency applies Frequency even to a counter that has a period by default.
	HoldFrequency bool

	CPUs      []int    // nil for all, including those that come online later
	PIDs      []uint32 // with the children that they start
	TIDs      []uint32 // beside PIDs, and without what they start
	Users     []uint32 // at most MaxUsers effective UIDs, one of which a task must have when it is sampled
	Children  bool     // the processes that kprof itself starts
	CgroupDir string
	Idle      bool
	OffCPU    bool
	// Descendants may be nil. It lists the processes below PIDs, and is called just before forks are first followed.
	Descendants func() []uint32
	// Causes follows work from who asked for it to who did it, and with OffCPU waits to their wakers.
	Causes bool

	// CopyStacks turns unwinding in the kernel off.
	CopyStacks bool
	// NoRuntimes leaves the memory of runtimes such as Python and Java unread.
	NoRuntimes bool
	// ExpectsPython has Python's walker ready from the start, and not some milliseconds after an interpreter is first seen.
	ExpectsPython bool
	Warn          func(format string, args ...any)
}

// ChoosesProcesses reports whether only some processes or threads are wanted.
func (c *Config) ChoosesProcesses() bool { return len(c.PIDs) > 0 || len(c.TIDs) > 0 || c.Children }

// WantedPIDs returns PIDs, and their present descendants if those are wanted.
func (c *Config) WantedPIDs() []uint32 {
	if c.Descendants == nil {
		return c.PIDs
	}
	return slices.Concat(c.PIDs, c.Descendants())
}

// Has reports whether one of the events is of a kind.
func (c *Config) Has(kind EventKind) bool {
	return slices.ContainsFunc(c.Events, func(e Event) bool { return e.Kind == kind })
}

// PeriodOf returns how many events, or for a clock how many nanoseconds, each sample of an event stands for.
// It is zero where that varies to hold a rate.
func (c *Config) PeriodOf(e Event) uint64 {
	switch {
	case e.Kind == Clock && (c.Period == 0 || !c.onlyClocks()):
		return 1e9 / c.Frequency
	case c.Period == 0 && !c.HoldFrequency:
		return e.defaultPeriod
	}
	return c.Period
}

func (c *Config) clocks() []Event {
	return slices.DeleteFunc(slices.Clone(c.Events), func(e Event) bool { return e.Kind != Clock })
}

func (c *Config) onlyClocks() bool { return len(c.clocks()) == len(c.Events) }

func (c *Config) onlyCPUTime() bool { return c.onlyClocks() && !c.OffCPU && !c.Causes }

// FollowsFrequency reports whether Frequency is the rate of the clock, or without one that of the first event.
func (c *Config) FollowsFrequency() bool {
	if c.Has(Clock) {
		return c.Period == 0 || !c.onlyClocks()
	}
	return c.Events[0].Kind == Counter && c.PeriodOf(c.Events[0]) == 0
}

// budget is how many samples a second each CPU takes of a paced event that fires more often.
func (c *Config) budget() uint64 { return min(20*c.Frequency, 5000) }

const (
	maxCPUs           = 8192
	filesBesideEvents = 56
)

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
	var rate uint64
	online, list, err := onlineCPUs()
	files := uint64(filesBesideEvents + 2*len(online))
	for _, e := range c.Events {
		switch period := c.PeriodOf(e); {
		case e.Kind == Clock:
			rate = max(rate, 1e9/period)
		case e.Kind == Counter && period == 0:
			rate = max(rate, c.Frequency)
		}
		if e.Kind <= PacedCounter {
			files += uint64(len(online))
		} else {
			files += 2
		}
	}
	if limit, ok := Sysctl("perf_event_max_sample_rate"); ok && rate > uint64(limit) {
		return fmt.Errorf("%d Hz is above the kernel's limit of %d; use -F %d or less, or raise the sysctl kernel.perf_event_max_sample_rate", rate, limit, limit)
	}
	// Running out while loading would look like a kernel that lacks BPF features.
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) == nil && limit.Cur < files {
		return fmt.Errorf("kprof needs %d open files here, and the limit is %d; %s", files, limit.Cur, fileLimitFix)
	}
	for _, cpu := range c.CPUs {
		if err == nil && !slices.Contains(online, cpu) {
			return fmt.Errorf("CPU %d is not online; choose from %s", cpu, list)
		}
	}
	return err
}
