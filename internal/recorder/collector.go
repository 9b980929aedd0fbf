package recorder

import (
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/base/deadline"
	"github.com/kprof/kprof/internal/process"
	"github.com/kprof/kprof/internal/process/cgroup"
	"github.com/kprof/kprof/internal/sampler"
	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/symtab/kernel"
	"github.com/kprof/kprof/internal/unwind"
)

// source is the part of the sampler that the collector talks back to. A replay has its own.
type source interface {
	Upcoming(pid uint32) []event.Change
	FiltersPIDs() bool
	AddressMask() uint64
	ruleStore
}

// collector turns events into counted stacks in the open windows.
type collector struct {
	config   *Config
	warnings *warnings
	tracker  *process.Tracker
	cgroups  *cgroup.Resolver
	kernel   *kernelSites
	user     userSites
	teacher  *teacher
	walk     userWalk

	windows         []*Window
	now             uint64 // the time of the event at hand
	trimmedAt       uint64
	waits           map[uint32]*openWait
	ownPID          uint32
	maxKernelFrames int
	// launching is kprof's children that are not yet the command. wanted is nil where the kernel filters.
	launching, wanted map[uint32]bool
	sites             []*site
}

func newCollector(config *Config, from source, kernel *kernel.Table, cgroups *cgroup.Resolver, warnings *warnings) *collector {
	c := &collector{
		config: config, warnings: warnings, cgroups: cgroups, kernel: newKernelSites(kernel),
		waits: map[uint32]*openWait{}, ownPID: uint32(os.Getpid()), launching: map[uint32]bool{}, maxKernelFrames: sampler.MaxKernelFrames(),
	}
	c.teacher = newTeacher(from, &c.user)
	c.tracker = process.NewTracker(new(deadline.Guard), process.Hooks{
		Upcoming: from.Upcoming,
		Replaced: c.teacher.replaced,
		Retired: func(p *process.Process) {
			c.teacher.retire(p)
			delete(c.user.jits, p)
		},
		Closed: func(file *process.File) { delete(c.user.binaries, file) },
		Warn:   c.warn,
	})
	c.user = userSites{
		tracker: c.tracker, debugDirs: config.DebugDirs, warnings: warnings,
		binaries: map[*process.File]*binary{}, jits: map[*process.Process]*jitCode{}, unread: map[string]*unreadFile{},
	}
	c.walk = userWalk{walker: unwind.Walker{Arch: sampler.NativeArch(), AddressMask: from.AddressMask()}, user: &c.user}

	targets := &config.Sampler
	if targets.ChoosesProcesses() && !from.FiltersPIDs() {
		c.wanted = map[uint32]bool{}
	}
	for _, pid := range targets.PIDs {
		if c.wanted != nil {
			c.wanted[pid] = true
		}
		// Read their maps now, in case they end before the first samples are read.
		c.tracker.Find(c.tracker.Process(pid, pid), 0)
	}
	return c
}

// warn gives a warning to the windows that hold the event at hand.
func (c *collector) warn(format string, args ...any) {
	var sets []*warningSet
	for _, w := range c.windows {
		if w.holds(c.now) {
			sets = append(sets, &w.warnings)
		}
	}
	c.warnings.add(warningf(format, args...), sets...)
}

// Change is part of event.Handler.
func (c *collector) Change(change *event.Change) {
	c.now = change.Time
	c.tracker.Apply(change)
	c.kernel.apply(change)
	switch change.Kind {
	case event.Fork:
		isCommand := c.config.Sampler.Children && change.Parent == c.ownPID
		setOrDelete(c.launching, change.PID, isCommand)
		if c.wanted != nil {
			setOrDelete(c.wanted, change.PID, isCommand || c.wanted[change.Parent])
		}
	case event.Exec:
		delete(c.launching, change.PID)
	case event.Gap:
		clear(c.launching)
		c.warn("some forks, execs and mappings were missed, so processes that ended around then may have no names")
	case event.MapGap:
		c.warn("some mappings were missed, so processes that ended around then may have no names")
	case event.Throttled:
		for _, w := range c.windows {
			if from, until := max(change.Start, w.start), min(change.End, w.end); from < until {
				w.throttled += time.Duration(until - from)
			}
		}
	}
}

func setOrDelete(set map[uint32]bool, key uint32, member bool) {
	if member {
		set[key] = true
	} else {
		delete(set, key)
	}
}

// Sample is part of event.Handler.
func (c *collector) Sample(sample *event.Sample) {
	c.now = sample.Time
	labels := task{pid: sample.PID, tid: sample.TID, thread: sample.Comm, state: sample.State, cgroup: c.cgroups.Lookup(sample.Cgroup, sample.TID, sample.Time)}
	if !c.wants(sample, labels.cgroup) {
		if sample.State != event.Running {
			c.waits[sample.Wait.Waiter] = &openWait{Wait: sample.Wait, unwanted: true}
		}
		return
	}

	c.sites = c.kernel.appendStack(c.sites[:0], sample)
	// The idle task has work of its own only in interrupts. With hidden addresses, the BPF program's word is taken.
	inInterrupt := c.kernel.kernel == nil || slices.ContainsFunc(c.sites, func(s *site) bool { return s.beginsInterrupt })
	if sample.Idle && !c.config.Sampler.Idle && !inInterrupt {
		return
	}
	var process *process.Process
	if sample.PID != 0 {
		process = c.tracker.Process(sample.PID, sample.TID)
	}
	labels.comm = c.comm(process, sample)
	if sample.UserStack != event.NoUserStack {
		c.addUserStack(process, sample)
	} else if len(c.sites) == 0 {
		// It ran in user mode outside kprof's PID namespace, where nothing can be opened.
		c.sites = append(c.sites, unknownSite, truncatedSite)
	}
	if (sample.LeafOnly || len(sample.Kernel) >= c.maxKernelFrames) && c.sites[len(c.sites)-1] != truncatedSite {
		c.sites = append(c.sites, truncatedSite)
	}

	if sample.State != event.Running {
		c.beginWait(sample.Wait, labels)
		return
	}
	for _, w := range c.windows {
		if w.holds(sample.Time) {
			row := w.rows.row(labels, c.sites)
			row.count++
			row.value += int64(sample.Period)
			w.stats.Samples++
		}
	}
}

func (c *collector) wants(sample *event.Sample, group *cgroup.Info) bool {
	if c.launching[sample.PID] || c.wanted != nil && !c.wanted[sample.PID] {
		return false
	}
	// The kernel can check the cgroup only of the thread that is running.
	dir := c.config.Sampler.CgroupDir
	return dir == "" || !sample.Adopted || c.cgroups.Holds(dir, group)
}

func (c *collector) comm(process *process.Process, sample *event.Sample) string {
	thread := sample.Comm[:]
	if process == nil {
		return unix.ByteSliceToString(thread)
	}
	if sample.PID == sample.TID {
		process.SetComm(thread)
	} else if sample.LeaderComm[0] != 0 {
		process.SetComm(sample.LeaderComm[:])
	}
	if comm := process.Comm(); comm != "" {
		return comm
	}
	return unix.ByteSliceToString(thread)
}

func (c *collector) addUserStack(process *process.Process, sample *event.Sample) {
	outcome := c.walk.run(process, sample, c.teacher.trusted(process, sample))
	c.teacher.observe(process, sample, c.walk.frames, outcome)

	if c.sites = append(c.sites, c.walk.sites...); len(c.walk.sites) == 0 {
		c.sites = append(c.sites, unknownSite)
	}
	if outcome != unwind.Complete {
		c.sites = append(c.sites, truncatedSite)
	}
	for _, w := range c.windows {
		if w.holds(sample.Time) {
			if w.stats.UserStacks[outcome]++; sample.UserStack == event.Unwound {
				w.stats.InKernel++
			}
		}
	}
}
