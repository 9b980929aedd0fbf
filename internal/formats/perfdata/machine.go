package perfdata

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/formats/perfdata/perffile"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/symtab/kernel"
)

// clock is the event.Clock of a recording, and says how its times fit this machine.
type clock struct {
	// The recording's clock read last at lastWall, or somewhat before it.
	last     uint64
	lastWall time.Time
	// mayBeThisHost says that no other host's name was recorded. mayBeThisBoot adds that no time rules this boot out,
	// and isThisBoot that the recording was written just as this boot's clock showed its last time.
	mayBeThisHost, mayBeThisBoot, isThisBoot bool
}

func newClock(in *input, last uint64) *clock {
	c := &clock{last: last, lastWall: in.written}
	if in.WallTime != 0 {
		c.lastWall = time.Unix(0, int64(in.WallTime+last-in.ClockTime))
	}
	name, _ := os.Hostname()
	var running, booted unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &running) // it cannot fail for these clocks
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &booted)
	now := time.Now()
	c.mayBeThisHost = in.Host == "" || in.Host == name

	// perf's clock is the scheduler's, which begins a little before the monotonic one, and drifts from it.
	slack, ago := 5*time.Second+time.Duration(running.Nano())/1000, time.Duration(running.Nano()-int64(last))
	c.mayBeThisBoot = c.mayBeThisHost && now.Sub(c.lastWall) < time.Duration(booted.Nano()) && (in.WallTime != 0 || ago > -time.Duration(booted.Nano()-running.Nano())-slack)
	c.isThisBoot = c.mayBeThisBoot && (now.Sub(c.lastWall)-ago).Abs() < time.Minute+slack
	// A copy or a pipe is younger than its recording. Of whichever boot that is, it was over when this one's clock showed that time.
	if !c.mayBeThisBoot || in.WallTime != 0 || last == 0 {
		return c
	}
	latest := now.Add(slack - ago)
	if exact, ok := wallTimeOf(in, last); ok {
		latest = exact
	}
	if latest.Before(c.lastWall) {
		c.lastWall = latest
	}
	return c
}

// wallTimeOf returns when perf's own clock showed a time in this boot. It errs late, by as much as NTP can have slowed the wall clock since.
func wallTimeOf(in *input, at uint64) (time.Time, bool) {
	if in.Events[0].Flags&unix.PerfBitUseClockID != 0 {
		return time.Time{}, false
	}
	now, ok := readPerfClock()
	ago := time.Duration(now - at)
	return time.Now().Add(ago.Abs()/2000 - ago), ok
}

func (c *clock) Now() uint64 { return c.last }

func (c *clock) WallTime(at uint64) time.Time { return c.lastWall.Add(time.Duration(at - c.last)) }

// maxImage is more than any kernel's image takes.
const maxImage = 160 << 20

// kernelBuildID returns "" if the recording has none. perf lists it under the path of the vmlinux, if it used one.
func (s *survey) kernelBuildID() string {
	ids := s.input.BuildIDs
	at := slices.IndexFunc(ids, func(id perffile.BuildID) bool {
		return id.InKernel && (id.Path == schema.CoreMapping || strings.HasPrefix(id.Path, "/") && !strings.Contains(id.Path, ".ko"))
	})
	if at < 0 || s.kernel.BuildID != "" {
		return s.kernel.BuildID
	}
	return ids[at].ID
}

// recordedKernel gathers what the records and the build IDs say of the kernel.
func (s *survey) recordedKernel() kernel.Recorded {
	m, in := &s.kernel, s.input
	// The offset is the address of the symbol that ends the mapping's name. In old files the start is not.
	k := kernel.Recorded{
		BuildID: s.kernelBuildID(), Release: in.Release, Anchor: strings.TrimPrefix(m.Path, schema.CoreMapping), Start: inKernelSpace(m.Offset),
		Modules: s.modules, Returns: slices.Collect(maps.Keys(s.kernelReturns)), MayBeThisBoot: s.clock.mayBeThisBoot, OwnKallsyms: in.ownKallsyms(),
	}
	if k.Anchor != "_text" && k.Anchor != "_stext" || k.Start < schema.KernelSpace {
		k.Anchor, k.Start = "", 0
	}
	// Before Linux 5.4, perf let the kernel reach up to the first module.
	end := inKernelSpace(m.End)
	if m.Start == m.Offset && k.Start != 0 && end-k.Start <= maxImage && !slices.ContainsFunc(s.modules, func(module kernel.RecordedModule) bool { return module.Start-end <= 1 }) {
		k.End = end
	}

	ofModule := map[string]string{}
	for _, id := range in.BuildIDs {
		if name := moduleName(id.Path); id.InKernel && name != "" {
			ofModule[name] = id.ID
		}
	}
	pages := slices.Sorted(maps.Keys(s.kernelPages))
	for i := range k.Modules {
		module := &k.Modules[i]
		at, _ := slices.BinarySearch(pages, module.Start>>pageShift)
		module.IsSampled = at < len(pages) && pages[at]<<pageShift < module.End
		module.BuildID = cmp.Or(module.BuildID, ofModule[module.Name])
		module.IsUnchanged = module.IsSampled && strings.HasPrefix(module.Path, "/") && !changedBetween(module.Path, s.clock.WallTime(s.first), time.Time{})
	}
	return k
}

// changedBetween reports whether the file at a path was made or written after one time, and before another unless that is zero.
// Its change time says too much, since perf's cache adds a link to every file that it keeps. A missing file counts as changed.
func changedBetween(path string, from, until time.Time) bool {
	var stat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_MTIME|unix.STATX_BTIME, &stat) != nil {
		return true
	}
	changed := time.Unix(stat.Mtime.Sec, int64(stat.Mtime.Nsec))
	if born := time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec)); stat.Mask&unix.STATX_BTIME != 0 && born.After(changed) {
		changed = born
	}
	return changed.After(from) && (until.IsZero() || changed.Before(until))
}
