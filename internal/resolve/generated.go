package resolve

import (
	"strings"
	"sync/atomic"
	"time"

	"github.com/kprof/kprof/internal/base/deadline"
	"github.com/kprof/kprof/internal/base/workers"
	"github.com/kprof/kprof/internal/process"
	"github.com/kprof/kprof/internal/unwind"
)

// A jitdump says when code was made, but is written late. So a process that has one gets new Locations for each
// period of time. The periods grow with its age, which keeps their number down in a long recording.
const (
	shortestPeriod, longestPeriod = uint64(10 * time.Millisecond), uint64(2 * time.Second)
	periodsInAge                  = 64
)

// generatedCode is the code that one process made at run time. Its addresses are the process's own.
type generatedCode struct {
	names atomic.Pointer[process.JITMap] // nil if the process was gone
	dump  atomic.Pointer[jitDump]
	// jitNames belongs to the Namer.
	jitNames

	// The rest belongs to the Resolver.
	frames   frameCache[userFrame]
	search   *workers.Job
	searched bool
	busy     bool
	retry    deadline.Backoff

	dumpSearchedAt uint64
	// frames holds the Locations for the times from periodStart up to periodEnd.
	firstSeen, periodStart, periodEnd uint64
}

// generatedAt is what a Location in generated code knows beside its address.
type generatedAt struct {
	region      uint64 // where its mapping starts
	from, until uint64 // it stands for samples of these times
}

// generatedFrame returns a job to wait for until it is known where the process's JIT map and jitdump are.
func (w *userWalk) generatedFrame(frame unwind.Frame) (userFrame, *workers.Job) {
	u, p := w.user, w.process
	if p.generated == nil {
		p.generated = &generatedCode{frames: frameCache[userFrame]{}, firstSeen: w.time}
	}
	code := p.generated
	if job := u.findJITMap(p); job.Pending() {
		return userFrame{}, job
	} else if job = u.findJITDump(p, w.view, w.time); job.Pending() {
		return userFrame{}, job
	}
	if code.dump.Load() != nil && (w.time < code.periodStart || w.time >= code.periodEnd) {
		length := min(max((w.time-min(w.time, code.firstSeen))/periodsInAge, shortestPeriod), longestPeriod)
		code.frames, code.periodStart, code.periodEnd = frameCache[userFrame]{}, w.time, w.time+length
	}
	if known, ok := code.frames[cacheKey(frame)]; ok {
		return known, nil
	}
	location := u.locations.add(Location{
		Kind: Generated, address: frame.Address, instruction: frame.Instruction(), mapping: u.generatedMapping, symbolizer: code,
		generated: &generatedAt{w.mapping.Start, w.time, code.periodEnd},
	})
	return code.frames.put(frame, userFrame{location, unwind.Site{Rule: unwind.FramePointerRule}}), nil
}

func (u *userCode) findJITMap(p *processState) *workers.Job {
	code, clock := p.generated, u.config.Clock
	if !code.searched && !code.busy && code.retry.Due(clock.Now()) {
		lineage := p.Lineage
		code.busy = true
		code.search = u.config.Pool.Go(func() func() {
			names, err := u.config.Host.JITMap(lineage)
			return func() {
				code.names.Store(names)
				p.keepsFramePointers = p.keepsFramePointers || names != nil && names.KeepsFramePointers
				code.searched, code.busy = !deadline.MayPass(err), false
				code.retry.Failed(clock.Now())
			}
		})
	}
	return code.search
}

// findJITDump looks among a process's mappings, since a runtime maps its jitdump for that purpose.
func (u *userCode) findJITDump(p *processState, view *process.View, at uint64) *workers.Job {
	code := p.generated
	if code.busy || code.dump.Load() != nil || code.dumpSearchedAt != 0 && at < code.dumpSearchedAt+runtimeSearchInterval {
		return nil
	}
	names := code.names.Load()
	mapping, job := u.tracker.Named(view, func(base string) bool {
		// A forked child also has its parent's mapped.
		return strings.HasPrefix(base, "jit-") && strings.HasSuffix(base, ".dump") && (names == nil || base == "jit-"+names.PID+".dump")
	})
	if job != nil {
		return job
	}
	code.dumpSearchedAt = at
	if mapping == nil {
		return nil
	}
	lineage, wanted, clock := p.Lineage, *mapping, u.config.Clock
	code.busy = true
	code.search = u.config.Pool.Go(func() func() {
		file, err := u.config.Host.OpenGrowing(lineage, wanted)
		return func() {
			code.busy = false
			if !deadline.MayPass(err) {
				code.dump.Store(&jitDump{path: wanted.Path, file: file, err: err, clock: clock})
			}
		}
	})
	return code.search
}
