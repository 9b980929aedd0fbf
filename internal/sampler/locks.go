package sampler

import (
	"slices"

	"github.com/cilium/ebpf/btf"
	"golang.org/x/sys/unix"

	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/sampler/inspect"
	"github.com/kprof/kprof/internal/sampler/lockname"
	"github.com/kprof/kprof/internal/schema"
)

// A thread's wait for a lock is a span beside its wait off the CPU, so these bits make another owner of the thread's key.
// An interrupt may spin on top of any thread, so the owner of a spin is its CPU.
const (
	tracedOwner    = 1 << 31
	fromStackOwner = 1 << 30
	spinOwner      = 1 << 29
)

// The flags of the contention_begin tracepoint.
const (
	lockSpin = 1 << iota
	lockRead
	lockWrite
	lockRT
	lockPerCPU
	lockMutex
)

// lockKinds are perf's names.
var lockKinds = map[uint8]string{
	0: "semaphore", lockSpin: "spinlock", lockSpin | lockRead: "rwlock:R", lockSpin | lockWrite: "rwlock:W",
	lockRead: "rwsem:R", lockWrite: "rwsem:W", lockMutex: "mutex", lockMutex | lockSpin: "mutex",
	lockRT: "rt-mutex", lockRT | lockRead: "rwlock-rt:R", lockRT | lockWrite: "rwlock-rt:W",
	lockPerCPU | lockRead: "pcpu-sem:R", lockPerCPU | lockWrite: "pcpu-sem:W",
}

// lockSetup is what -e locks has found.
type lockSetup struct {
	// samples is also the source of the waits that may show a lock in their stacks, and spins that of such ticks.
	samples, spins *event.Source
	names          *lockname.Namer
}

// findLocks looks for the lock tracepoints. They came in Linux 5.19, but only since 6.1 does the kernel keep a program from
// being entered again through them.
func (k *kernelSetup) findLocks(config *Config, types *btf.Cache, memory *inspect.Memory, cpus []int) {
	kernel, _ := types.Kernel()
	index := slices.IndexFunc(config.Events, func(e Event) bool { return e.Kind == Locks })
	// A sample holds its lock up, and every CPU may be waiting for that one lock. So they share the budget of two.
	const leastBudget = 20
	k.events[index].Budget = max(config.budget()*2/uint64(max(len(cpus), 2)), leastBudget)

	f, settings := &inspect.Fields{Kernel: kernel}, &k.settings
	k.layout.MmLock, k.positions.WokenTask = f.Offset("mm_struct", "mmap_lock"), f.Argument("sched_waking", "task_struct")
	settings.LockEvent, settings.OnlyLockWaits = uint32(index), !config.OffCPU
	settings.TracesLocks = f.Missing == nil && len(inspect.TracepointArguments(kernel, "contention_begin")) == 2 && KernelIsAtLeast(6, 1)
	settings.FollowsHolders = settings.TracesLocks && config.Causes
	settings.HoldersWake = settings.FollowsHolders && inspect.TracepointArguments(kernel, "contended_release") == nil
	k.locks.samples = &event.Source{
		Event: config.Events[index].Name, Values: []schema.ValueType{schema.Samples, schema.LockWait, schema.LockWaits},
		AtTracepoint: true, Within: event.Locking, Note: lockNote(config, settings),
	}
	k.locks.spins = &event.Source{Event: k.locks.samples.Event, Values: k.locks.samples.Values, Within: event.Locking}
	if settings.TracesLocks {
		k.locks.names = lockname.New(func(module string) (spec *btf.Spec) {
			spec = kernel
			if module != "" {
				spec, _ = types.Module(module) // most caches are of no loadable module
			}
			return spec
		}, inspect.RunQueues(kernel, memory, cpus))
	}
}

func lockNote(config *Config, settings *bpfSettings) string {
	if !settings.TracesLocks {
		return "Lock tracepoints need Linux 6.1, so these waits were read from CPU and off-CPU stacks. Locks have no names, spins have no count, " +
			"and spins with interrupts off are missing."
	}
	note := "Folio, bit and socket locks fire no tracepoint, so their waits were read from off-CPU stacks."
	if config.Has(Clock) {
		note += " Spins that fire none, such as an rwsem's before it sleeps, were read from CPU stacks."
	} else {
		note += " Some spins fire none either, such as an rwsem's before it sleeps; -e locks,cpu-clock adds those."
	}
	if settings.HoldersWake {
		note += " This kernel lacks contended_release, so a holder is known only as it wakes a waiter."
	}
	return note
}

// lockKey is all that the labels of a traced wait depend on, but for the address.
type lockKey struct {
	flags uint8
	name  string
}

// lockSource times the waits that the lock tracepoints report.
func lockSource(config *Config, kernel *kernelSetup) *source {
	if kernel.locks.samples == nil {
		return nil
	}
	s := &source{samples: []*event.Source{kernel.locks.samples, kernel.locks.spins}}
	if !kernel.settings.TracesLocks {
		return s
	}
	// An end must never be missed, so those programs are attached first. No kernel that lacks sched_exit_tp can preempt one.
	s.programs, s.maps = programsNamed(bpfProgEndContention), sharedEventMaps(config)
	if kernel.settings.HasSchedExit {
		s.programs = append(s.programs, program{name: bpfProgEndContentionAgain})
	}
	s.programs = append(s.programs, programsNamed(bpfProgBeginContention, bpfProgSweepLockWaits)...)
	s.maps[bpfMapLockWaits], s.maps[bpfMapContendedLocks] = tableSize(bpfLimitLOCK_WAIT_BITS), 1<<bpfLimitCONTENDED_BITS
	s.maps[bpfMapScratches] = uint32(bpfScratchSlotSLOT_SWEEP) + 1

	sample, labels := newSampleDecoder(kernel.locks.samples, kernel), labelCache[lockKey]{}
	s.decoders = map[bpfRecordKind]decoder{bpfRecordKindRECORD_LOCK_WAIT: func(record []byte, handler event.Handler) {
		header := sample.decode(record)
		key := lockKey{header.Detail.LockFlags, kernel.locks.name(header)}
		sample.Labels = labels.of(key, func() schema.Labels {
			return schema.Labels("").With(schema.LabelLockKind, lockKinds[key.flags]).With(schema.LabelLock, key.name)
		})
		interval := lockInterval(header)
		sample.Span, sample.Lock = interval.Span, event.Lock{Address: header.Detail.Address, IsNamed: key.name != ""}
		handler.Sample(&sample.Sample)
		handler.Interval(interval)
	}}
	return s
}

// name leaves global locks to the kernel's symbols, which a later stage has.
func (l *lockSetup) name(header *bpfSample) string {
	switch detail, object := &header.Detail, &header.Detail.Object; {
	case detail.IsMmapLock:
		return lockname.MmapLock
	case object.Size != 0:
		return l.names.InObject(lockname.Object{Cache: unix.ByteSliceToString(object.Cache[:]), Size: object.Size, Offset: object.Offset, Shared: object.IsShared})
	default:
		return l.names.PerCPU(detail.Address)
	}
}

func lockInterval(header *bpfSample) event.Interval {
	detail := &header.Detail
	span := event.Span{Owner: header.Waiter | tracedOwner, Since: detail.Since}
	holdersFrom := detail.SleptAt
	if header.Waiter == 0 {
		span.Owner, holdersFrom = header.Cpu|spinOwner, detail.Since
	}
	return event.Interval{
		Span: span, From: detail.Since + detail.Delay, Until: header.Time, Weight: header.Value, Ended: detail.HasEnded,
		Lock: event.LockWait{Address: detail.Address, Spun: detail.Spun, HoldersFrom: holdersFrom, Free: detail.FreeTime, Traced: true},
	}
}

// offer hands on a tick or a wait once more, as a wait for a lock if its stack shows one that no tracepoint has reported.
func (l *lockSetup) offer(original *event.Sample, header *bpfSample, handler event.Handler) {
	if l.samples == nil || header.Detail.InLockWait || len(original.Kernel) == 0 || original.Preempted {
		return
	}
	sample := *original
	sample.Source, sample.Labels, sample.Lock = l.samples, "", event.Lock{FromStack: true}
	if sample.Span == (event.Span{}) {
		sample.Source, sample.Values = l.spins, []int64{0, int64(header.Value), 0}
	} else {
		sample.Span.Owner |= fromStackOwner
	}
	handler.Sample(&sample)
}

// offerEnd ends a wait that offer has handed on. With no address to go by, the waiter stands for the lock.
func (l *lockSetup) offerEnd(interval event.Interval, handler event.Handler) {
	if l.samples != nil {
		interval.Owner |= fromStackOwner
		interval.Lock = event.LockWait{Address: uint64(interval.Owner), HoldersFrom: interval.Since}
		handler.Interval(interval)
	}
}

// holderSource samples the tasks that give up a lock which others wait for.
func holderSource(_ *Config, kernel *kernelSetup) *source {
	if !kernel.settings.FollowsHolders {
		return nil
	}
	samples, name := &event.Source{Role: event.Holder, AtTracepoint: true, Within: event.Unlocking}, bpfProgReleaseLock
	if kernel.settings.HoldersWake {
		name = bpfProgWakeLockWaiter
	}
	sample := newSampleDecoder(samples, kernel)
	return &source{samples: []*event.Source{samples}, programs: programsNamed(name), decoders: map[bpfRecordKind]decoder{
		bpfRecordKindRECORD_HOLDER: func(record []byte, handler event.Handler) {
			detail := &sample.decode(record).Detail
			sample.Lock = event.Lock{Address: detail.Address, HeldSince: detail.Since, FromStack: kernel.settings.HoldersWake}
			handler.Sample(&sample.Sample)
		},
	}}
}

// stillWaitsForLock looks a thread up in the table of waits, as find_entry in bpf/table.h does.
func (s *Sampler) stillWaitsForLock(thread uint32, since uint64) bool {
	first := uint32(uint64(thread) * 0x9e3779b97f4a7c15 >> (64 - bpfLimitLOCK_WAIT_BITS))
	for way := range uint32(bpfLimitTABLE_WAYS) {
		var wait bpfLockWait
		if s.objects.Maps[bpfMapLockWaits].Lookup(first+way, &wait) == nil && wait.Entry.Key == uint64(thread) {
			return wait.Since == since
		}
	}
	return false
}
