// Package perfdata turns a perf.data into a profile, with kprof's own unwinder and names.
// It reads the records twice: first to survey them, and then in time order for a recorder.Replay.
package perfdata

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/base/warning"
	"github.com/kprof/kprof/internal/formats/pprof"
	"github.com/kprof/kprof/internal/objfile/debugfile"
	"github.com/kprof/kprof/internal/objfile/elffile"
	"github.com/kprof/kprof/internal/recorder"
	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/symtab/kernel"
)

// Read converts a perf.data. A regular *os.File is read in place, and anything else is first kept in memory.
// The DebugDirs, Servers and NoLines of options hold for user code too. Its Warn is not called: warnings go into the profile.
func Read(r io.Reader, options kernel.Options) (pprof.Stream, error) {
	in, err := open(r)
	if err != nil {
		return pprof.Stream{}, err
	}
	defer in.close()
	found, err := surveyOf(in)
	if err != nil {
		return pprof.Stream{}, err
	}
	events, err := newEventTable(in.Events, found.sampled)
	if err != nil {
		return pprof.Stream{}, err
	}

	var warnings []string
	options.Warn = warning.NewLog(func(format string, args ...any) {
		warnings = append(warnings, schema.KeyWarning+": "+text.Printable(fmt.Sprintf(format, args...)))
	}).Into()
	found.warn(options.Warn)
	var symbols *kernel.Table
	if found.hasKernelFrames {
		if symbols, err = kernel.LoadRecorded(options, found.recordedKernel()); err != nil {
			return pprof.Stream{}, err
		}
	}
	cpu := architectureOf(in.File, found.kernel.Start)
	replay := recorder.NewReplay(describe(found, events, cpu, symbols, options))
	p := newPlayer(found, events, cpu, replay, symbols != nil && symbols.HasSymbols())
	in.InOrder(p.play)
	p.finish()
	if cpu.isOther && p.hadCopies {
		options.Warn("user stacks have only their leaves, because kprof unwinds x86-64 and arm64, and this recording is of %s; record with -g", in.Arch)
	}
	result := replay.End()
	warnOfAbsent(found.files, options.Warn)
	// The views show only so many warnings, and these matter more than those about single binaries.
	comments := result.Profile.Comments
	at := slices.IndexFunc(comments, func(c string) bool { return strings.HasPrefix(c, schema.KeyFormat+": ") })
	result.Profile.Comments = slices.Insert(comments, at+1, warnings...)
	return pprof.Stream{Profile: result.Profile, Samples: result.Timeline, FileSize: int(in.size)}, nil
}

// describe says what a recorder must know of a recording.
func describe(found *survey, events *eventTable, cpu *architecture, symbols *kernel.Table, options kernel.Options) *recorder.Saved {
	in := found.input
	finder := debugfile.Finder{Dirs: options.DebugDirs, Servers: options.Servers, Mapper: new(elffile.Mapper), UsesPerfCache: true}
	finder.Mapper.Guard.Patience = recorder.Forever
	return &recorder.Saved{
		Machine: event.Machine{Host: in.Host, Release: in.Release, Arch: cpu.Arch, AddressMask: cpu.addressMask, MaxKernelFrames: events.maxFrames},
		Clock:   found.clock, Start: found.first, End: found.last + 1, CPUs: in.CPUs,
		Sources: events.sources, Lost: found.lost(), Main: events.main, Period: events.period, OfProgram: !found.hasIdle,
		Metadata: events.metadata(),
		Host:     newHost(found, symbols, finder, options.Warn), Kernel: symbols, Cgroups: found.cgroups, Finder: finder, NoLines: options.NoLines,
	}
}

// warn says what is wrong with the recording itself.
func (s *survey) warn(warn func(format string, args ...any)) {
	switch in := s.input; {
	case in.Unfinished:
		warn("the recording is incomplete, because perf was killed or is still running; it has the samples that were written, and no build IDs")
	case in.Damage != nil:
		warn("the recording is incomplete, because %v; it has only the samples and build IDs before that point", in.Damage)
	}
	if s.unreadable > 0 {
		warn("%d samples were lost because their records are damaged, or of an event that the file does not describe; record again", s.unreadable)
	}
	if lost := s.lost() - s.unreadable; lost > 0 {
		warn("%d samples were lost because perf or the PMU fell behind, so totals are too low and some mappings may be missing; record with a larger -m or a lower -F", lost)
	}
	if s.throttles > s.samples/100+uint64(max(s.input.CPUs, 1)) {
		warn("the kernel throttled sampling %d times, so totals are too low; record with a lower -F", s.throttles)
	}
}

// errNoSamples explains a recording with nothing to show.
func (s *survey) errNoSamples() error {
	switch in := s.input; {
	case in.Unfinished:
		return errors.New("it has no samples, because perf was killed before it wrote any, or is still running; end perf with Ctrl-C or SIGTERM")
	case in.Damage != nil:
		return fmt.Errorf("it has no samples, because %w; copy or record it again", in.Damage)
	}
	return errors.New("it has no samples; record for longer, and run perf inject --itrace on a hardware trace first")
}
