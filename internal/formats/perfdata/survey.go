package perfdata

import (
	"fmt"
	"math"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/formats/perfdata/perffile"
	"github.com/kprof/kprof/internal/process/cgroup"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/symtab/kernel"
	"github.com/kprof/kprof/internal/symtab/kernel/kallsyms"
)

// Limits on what a recording may tell of.
const (
	// MaxSideBand bounds its records of mappings, threads, cgroups and generated kernel code, all of which are remembered.
	MaxSideBand = 4 << 20
	maxNames    = 256 << 20 // bytes of paths
	maxModules  = 8192
)

// survey is what the first reading of the records finds.
type survey struct {
	input *input
	clock *clock

	samples     uint64
	sampled     map[*perffile.Event]bool
	first, last uint64 // the times of samples
	// hasIdle says that whole CPUs were recorded.
	hasKernelFrames, hasIdle bool

	unreadable, lostRecords, lostSamples, throttles uint64

	kernel        perffile.Mapping
	modules       []kernel.RecordedModule
	kernelPages   map[uint64]bool // that have a frame, outside the kernel's image
	kernelReturns map[uint64]bool
	files         []*mappedFile
	fileOf        map[perffile.Backing]*mappedFile
	cgroups       cgroups
	remembered    int
	rememberBytes int
}

func surveyOf(in *input) (*survey, error) {
	s := &survey{
		input: in, sampled: map[*perffile.Event]bool{}, first: math.MaxUint64,
		kernelPages: map[uint64]bool{}, kernelReturns: map[uint64]bool{}, fileOf: map[perffile.Backing]*mappedFile{}, cgroups: cgroups{},
	}
	var sample perffile.Sample
	in.Scan(func(r *perffile.Record) {
		switch r.Kind {
		case unix.PERF_RECORD_SAMPLE:
			if r.Event != nil && sample.Parse(r) {
				s.addSample(r, &sample)
			} else {
				s.unreadable++
			}
		case unix.PERF_RECORD_LOST:
			s.lostRecords = addCounts(s.lostRecords, r.Lost())
		case unix.PERF_RECORD_LOST_SAMPLES:
			s.lostSamples = addCounts(s.lostSamples, r.Lost())
		case unix.PERF_RECORD_THROTTLE:
			s.throttles++
		case unix.PERF_RECORD_MMAP, unix.PERF_RECORD_MMAP2, unix.PERF_RECORD_FORK, unix.PERF_RECORD_COMM, unix.PERF_RECORD_KSYMBOL, unix.PERF_RECORD_CGROUP:
			if s.remembered++; !s.isOverLimit() {
				s.addSideBand(r)
			}
		}
	})
	switch {
	case s.isOverLimit():
		return nil, fmt.Errorf("it has more than the limit of %d records of mappings and threads, or of %d MiB of paths; record for less time", MaxSideBand, maxNames>>20)
	case s.samples == 0:
		return nil, s.errNoSamples()
	}
	s.first = min(s.first, s.last)
	s.clock = newClock(in, s.last)
	return s, nil
}

func (s *survey) isOverLimit() bool { return s.remembered > MaxSideBand || s.rememberBytes > maxNames }

// addCounts stays far from overflowing, whatever a file claims.
func addCounts(a, b uint64) uint64 { return min(a+min(b, 1<<56), 1<<56) }

// lost returns how many samples are missing. Where perf could ask the kernel for each event's losses,
// it ends with LOST_SAMPLES records that count again what the LOST records did.
func (s *survey) lost() uint64 {
	if s.input.Events[0].ReadFormat&unix.PERF_FORMAT_LOST != 0 {
		return s.unreadable + max(s.lostRecords, s.lostSamples)
	}
	return s.unreadable + s.lostRecords + s.lostSamples
}

// hasTrueTime is false for a sample with no time, and for those of perf record --off-cpu, whose times are made up.
func hasTrueTime(r *perffile.Record) bool { return r.Time != 0 && r.Time < 1<<62 }

func (s *survey) addSample(r *perffile.Record, sample *perffile.Sample) {
	s.samples++
	s.sampled[r.Event] = true
	for _, count := range sample.Counts {
		if count.Value != 0 {
			s.sampled[s.input.EventOf(count.ID)] = true
		}
	}
	if hasTrueTime(r) {
		s.first, s.last = min(s.first, r.Time), max(s.last, r.Time)
	}
	s.hasIdle = s.hasIdle || sample.PID == 0
	if r.Mode() == unix.PERF_RECORD_MISC_KERNEL {
		s.addKernelFrame(sample.IP)
	}
	// A precise event's chain may begin with two instructions that were running: the sampled one, and the interrupted one.
	const maxReturns, running = 4096, 2
	depth := 0
	for mode, address := range chainFrames(sample.Chain) {
		if mode != contextKernel {
			continue
		}
		s.addKernelFrame(address)
		if depth++; depth > running && len(s.kernelReturns) < maxReturns {
			s.kernelReturns[inKernelSpace(address)] = true
		}
	}
}

const pageShift = 12

// addKernelFrame notes which modules may have frames, since only their symbols need be found.
func (s *survey) addKernelFrame(address uint64) {
	const maxPages = 1 << 20
	s.hasKernelFrames = true
	if address = inKernelSpace(address); (address < s.kernel.Start || address >= s.kernel.End || s.kernel.End-s.kernel.Start > maxImage) && len(s.kernelPages) < maxPages {
		s.kernelPages[address>>pageShift] = true
	}
}

// inKernelSpace moves the addresses of a 32-bit kernel to where profiles have a kernel's.
func inKernelSpace(address uint64) uint64 {
	if address != 0 && address <= math.MaxUint32 {
		return address | math.MaxUint32<<32
	}
	return address
}

func (s *survey) addSideBand(r *perffile.Record) {
	if r.Kind == unix.PERF_RECORD_CGROUP {
		id, name := r.Cgroup()
		s.cgroups[id], s.rememberBytes = cgroup.Describe(name), s.rememberBytes+len(name)
	}
	switch m, ok := r.Mapping(); {
	case !ok:
	case r.Mode() != unix.PERF_RECORD_MISC_KERNEL:
		s.addFile(&m, r.Time)
	case strings.HasPrefix(m.Path, schema.CoreMapping):
		s.kernel = m
	case len(s.modules) < maxModules:
		if name := moduleName(m.Path); name != "" {
			start := inKernelSpace(m.Start)
			s.modules = append(s.modules, kernel.RecordedModule{Name: name, Path: m.Path, BuildID: m.BuildID, Start: start, End: start + m.End - m.Start})
		}
	}
}

// moduleName returns the name of the module at a path such as /lib/modules/6.1/xfs.ko.xz or [xfs], and "" for other code.
func moduleName(file string) string {
	name, _, isFile := strings.Cut(path.Base(file), ".ko")
	if !isFile {
		names := schema.MappingModules(file)
		if len(names) != 1 {
			return ""
		}
		name = names[0]
	}
	if strings.ContainsAny(name, "/.") {
		return ""
	}
	return kallsyms.ModuleName(name)
}

// cgroups is the recorder.Cgroups of a recording that was made with --all-cgroups.
type cgroups map[uint64]*cgroup.Info

func (c cgroups) Lookup(id uint64, _ uint32, _ uint64) *cgroup.Info { return c[id] }
func (cgroups) Holds(string, *cgroup.Info) bool                     { return true }
