package sampler

import (
	"errors"
	"math/bits"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/sampler/inspect"
)

// The inode number of the first PID namespace is the same on every machine.
const initialPIDNamespace = 0xeffffffc

// kernelSetup is what the programs are told of the recording and of the running kernel.
type kernelSetup struct {
	settings  bpfSettings
	layout    bpfLayout
	positions bpfPositions
	events    [MaxEvents]bpfEventSetting
	syscalls  bpfSyscallEvents
	slabs     bpfSlabMap
	locks     lockSetup
	python    pythonRecords
	// allocPrograms are those for this kernel's slab allocator.
	allocPrograms []program
	// With Config.Causes, these are the programs of the links that this kernel has, and why it lacks the others.
	linkPrograms []string
	hasWakers    bool
	missingLinks []error
}

func (s *Sampler) load(cpus []int, readObject func() (*ebpf.CollectionSpec, error)) error {
	types := btf.NewCache()
	if err := s.chooseSettings(types, cpus); err != nil {
		return err
	}
	s.setClock(&s.config)
	s.settings.RingSize = ringSize(&s.config, &s.settings, len(cpus))
	s.sources = chooseSources(&s.config, &s.kernelSetup)
	s.queue.addSources(s.sources)
	for _, missing := range s.missingLinks {
		s.config.Warn("%v", missing)
	}
	if err := s.openRings(); err != nil {
		return explainBPFError("make the ring buffers", err)
	}
	spec, err := readObject()
	if err == nil {
		err = s.loadWhatIsAccepted(spec, types)
	}
	if err != nil {
		return explainBPFError("load the BPF programs", err)
	}
	return s.fillFilters()
}

// loadWhatIsAccepted loads the programs. If the verifier refuses them, it tries them without the unwinder,
// then without Python's walker, and then without both.
func (s *Sampler) loadWhatIsAccepted(spec *ebpf.CollectionSpec, types *btf.Cache) error {
	wanted := s.settings
	err := s.loadObjects(spec, types)
	for _, drop := range []struct{ unwinder, python bool }{{true, false}, {false, true}, {true, true}} {
		if len(verifierLog(err)) == 0 {
			break
		}
		if drop.unwinder && !wanted.UnwindInKernel || drop.python && (!wanted.WalksPython || s.pythonWalker.isLeftOut) {
			continue
		}
		if s.objects != nil {
			s.objects.Close()
		}
		s.settings.UnwindInKernel = wanted.UnwindInKernel && !drop.unwinder
		s.settings.WalksPython = wanted.WalksPython && !drop.python
		err = s.loadObjects(spec, types)
	}
	if err == nil && s.settings.UnwindInKernel != wanted.UnwindInKernel {
		s.config.Warn("this kernel's verifier refuses the unwinder, so stacks are copied, which costs more")
	}
	if err == nil && s.settings.WalksPython != wanted.WalksPython {
		s.config.Warn("this kernel's verifier refuses Python's walker, so Python processes have only native frames")
	}
	return err
}

// Before 5.11, maps count as locked memory. The limit is put back for the commands that kprof starts.
func liftMemlock() (restore func()) {
	var old unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_MEMLOCK, &old) != nil {
		return func() {}
	}
	if unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY}) != nil {
		_ = unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: old.Max, Max: old.Max})
	}
	return func() { _ = unix.Setrlimit(unix.RLIMIT_MEMLOCK, &old) }
}

func (s *Sampler) chooseSettings(types *btf.Cache, cpus []int) error {
	config := &s.config
	s.settings = bpfSettings{
		OwnPid: uint32(os.Getpid()), AddressMask: userAddressMask(), MayReadUser: true,
		KeepIdle: config.Idle, FilterCgroup: config.CgroupDir != "", FilterCpus: config.CPUs != nil,
	}
	s.settings.CpusPerRing, s.settings.PageShift = cpusPerRing, uint32(bits.TrailingZeros(uint(os.Getpagesize())))
	s.setEvents(config)
	s.settings.BlockBits = uint32(bits.Len(uint(min(max(2048*len(cpus), 4096), 64<<10))) - 1)
	var namespace unix.Stat_t
	if unix.Stat("/proc/self/ns/pid", &namespace) == nil && namespace.Ino != initialPIDNamespace {
		s.settings.PidNamespaceDev = uint64(unix.Major(namespace.Dev))<<20 | uint64(unix.Minor(namespace.Dev))
		s.settings.PidNamespaceInode = namespace.Ino
	}

	features, err := loadFeatures(types)
	if runningRelease().userReadsMayDeadlock() && features.HardenedCopies {
		s.settings.MayReadUser = false
		config.Warn("reading stacks can hang this kernel, so user stacks follow frame pointers only; upgrade to Linux 6.1.36, 6.3.10 or later")
	}
	switch {
	case errors.Is(err, unix.EMFILE):
		return explainBPFError("read the kernel's BTF", err)
	case err != nil && config.OffCPU:
		return needsBTF("--off-cpu", err)
	case err != nil && len(config.Users) > 0:
		return needsBTF("--user", err)
	case err != nil && config.Causes:
		return needsBTF("--causes", err)
	case err != nil && s.settings.TracesEvents:
		return needsBTF("-e "+config.Events[slices.IndexFunc(config.Events, func(e Event) bool { return e.Kind >= PacedCounter })].Name, err)
	case err != nil:
		config.Warn("the kernel has no usable BTF, so samples taken in the kernel have user stacks by frame pointer only; use a kernel built with CONFIG_DEBUG_INFO_BTF")
		s.layout = bpfLayout{ModuleName: usualModuleName}
		return nil
	}

	s.layout, s.settings.HasLayout, s.settings.KnowsWorkers = features.Layout, true, features.KnowsWorkers
	s.settings.HasTaskPtRegs, s.settings.HasSchedExit, s.settings.HasPrevState = features.HasTaskPtRegs, features.HasSchedExit, features.HasPrevState
	s.settings.UnwindInKernel = s.settings.MayReadUser && !config.CopyStacks
	s.settings.WalksPython, s.settings.Secret = s.settings.MayReadUser && !config.NoRuntimes, rand.Uint64()
	s.pythonWalker.isLeftOut = s.settings.WalksPython && config.onlyCPUTime() && !config.ExpectsPython && features.HasPerfLinks
	s.setTargets(config)
	if !config.Causes && !config.Has(Allocs) && !config.Has(Locks) {
		return nil
	}

	kernel, err := types.Kernel()
	if err != nil {
		return explainBPFError("read the kernel's BTF", err)
	}
	if config.Causes {
		s.findLinks(kernel)
	}
	if config.Has(Allocs) || config.Has(Locks) {
		return s.inspectMemory(types, cpus)
	}
	return nil
}

// inspectMemory finds what allocations and locks need to be named.
func (s *Sampler) inspectMemory(types *btf.Cache, cpus []int) error {
	kernel, _ := types.Kernel()
	memory, err := inspect.OpenMemory()
	if err != nil {
		return explainBPFError("load the BPF programs", err)
	}
	defer memory.Close()
	if err := s.findSlabs(kernel, memory); err != nil {
		s.config.Warn("slab caches will mostly have no names, since kprof cannot read this kernel's allocator: %v", err)
	}
	if s.config.Has(Locks) {
		s.findLocks(&s.config, types, memory, cpus)
	}
	if s.config.Has(Allocs) {
		return s.findAllocators(kernel)
	}
	return nil
}

// On arm64 the bits above the address space hold a signature, and the first stack lies at the top of that space.
func userAddressMask() uint64 {
	const randomBytesOnStack = 25
	vector, _ := unix.Auxv()
	for _, entry := range vector {
		if entry[0] == randomBytesOnStack && runtime.GOARCH == "arm64" {
			return 1<<bits.Len64(uint64(entry[1])) - 1
		}
	}
	return ^uint64(0)
}
