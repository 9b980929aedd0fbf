package resolve

import (
	"slices"
	"strings"

	"github.com/kprof/kprof/internal/base/text"
	"github.com/kprof/kprof/internal/process"
	"github.com/kprof/kprof/internal/sampler/event"
	"github.com/kprof/kprof/internal/schema"
	"github.com/kprof/kprof/internal/symtab/kernel"
)

// role says what a kernel function does on behalf of its caller.
type role struct {
	allocates, locks, unlocks bool
	schedules                 bool
	// waitsFor is a value of schema.LabelLockKind, for a function that runs only while that kind of lock is contended.
	waitsFor string
}

// Names are matched by their beginnings, without leading underscores. Files are known only where kprof's index has them.
var (
	allocatorFiles = strings.Fields("mm/slub.c mm/slab.c mm/slab_common.c mm/page_alloc.c mm/mempool.c mm/vmalloc.c")
	allocators     = strings.Fields(`kmalloc kmem_cache_alloc slab_alloc allocate_slab new_slab do_kmalloc kvmalloc kvrealloc krealloc do_krealloc
		kmemdup kvmemdup kstrdup kstrndup kasprintf kvasprintf memdup_user vmemdup_user strndup_user mempool_alloc mempool_kmalloc
		alloc_pages alloc_frozen_pages folio_alloc vma_alloc_folio vma_alloc_zeroed_movable_folio get_free_pages get_zeroed_page
		filemap_alloc_folio page_cache_alloc vmalloc vzalloc trace_kmalloc trace_kmem_cache_alloc trace_mm_page_alloc`)

	lockers = strings.Fields(`trace_contention raw_spin_ raw_read_ raw_write_ rt_spin_ rt_read_ rt_write_ rt_mutex_ rtlock_ rwbase_ rwsem_ osq_
		mutex_ ww_mutex_ down_read down_write down_common down_interruptible down_killable down_timeout percpu_down_ percpu_rwsem_
		pv_wait kvm_wait native_halt native_safe_halt pv_native_safe_halt lock_text_start sched_text_start
		atomic_dec_and_lock atomic_dec_and_mutex_lock refcount_dec_and_lock refcount_dec_and_mutex_lock task_rq_lock mmap_read_lock mmap_write_lock
		folio_lruvec_lock lock_page_lruvec lock_timer_base lock_hrtimer_base lockref_
		lock_sock lock_buffer folio_lock lock_page folio_wait_bit wait_on_page_bit wait_on_bit_lock out_of_line_wait_on_bit_lock bit_wait`)

	unlockers = strings.Fields(`trace_contended_release mutex_unlock ww_mutex_unlock rt_mutex_unlock rt_mutex_slowunlock rt_mutex_futex_unlock
		rt_mutex_postunlock rt_spin_unlock rt_read_unlock rt_write_unlock rwbase_read_unlock rwbase_write_unlock up_read up_write rwsem_wake
		downgrade_write percpu_up_ raw_spin_unlock raw_spin_rq_unlock raw_callee_save_ queued_spin_release queued_spin_unlock pv_queued_spin_unlock
		native_queued_spin_unlock release_sock unlock_buffer folio_unlock folio_end_read folio_wake_bit unlock_page wake_up_page_bit`)

	slowPaths = []struct{ prefix, kind string }{
		{"queued_spin_lock_slowpath", "spinlock"}, {"native_queued_spin_lock_slowpath", "spinlock"}, {"pv_queued_spin_lock_slowpath", "spinlock"},
		{"queued_read_lock_slowpath", "rwlock:R"}, {"queued_write_lock_slowpath", "rwlock:W"},
		{"mutex_spin_on_owner", "mutex"}, {"mutex_optimistic_spin", "mutex"}, {"ww_mutex_lock", "mutex"},
		{"rwsem_down_read_slowpath", "rwsem:R"}, {"rwsem_down_write_slowpath", "rwsem:W"}, {"rwbase_read_lock", "rwlock-rt:R"}, {"rwbase_write_lock", "rwlock-rt:W"},
		{"rt_mutex_slowlock", "rt-mutex"}, {"rtlock_slowlock", "rt-mutex"}, {"percpu_rwsem_wait", "pcpu-sem"},
		{"folio_wait_bit", kindFolio}, {"wait_on_page_bit", kindFolio}, {"folio_lock", kindFolio}, {"lock_page_killable", kindFolio},
		{"wait_on_bit_lock", kindBit},
	}
	// These names are matched exactly, since only their leading underscores tell them from the fast paths.
	exactSlowPaths = map[string]string{
		"__mutex_lock": "mutex", "__mutex_lock_common": "mutex", "__lock_page": kindFolio, "__lock_page_or_retry": kindFolio, "__lock_sock": kindSocket,
		"__down": "semaphore", "__down_common": "semaphore", "___down_common": "semaphore",
		"__down_interruptible": "semaphore", "__down_killable": "semaphore", "__down_timeout": "semaphore",
	}
)

// The kinds of lock that fire no tracepoint, and that nobody spins for.
const kindFolio, kindBit, kindSocket = "folio", "bit", "socket"

// roleOf takes the function's name without the compiler's suffix. A module's function is that module's own, whatever it is called.
func roleOf(symbol *kernel.Symbol, function string) (r role) {
	if len(symbol.Modules) > 0 {
		return r
	}
	name := strings.TrimLeft(function, "_")
	r.waitsFor, r.schedules = exactSlowPaths[function], schema.IsScheduler(function) || name == "rt_mutex_schedule"
	for _, slow := range slowPaths {
		if strings.HasPrefix(name, slow.prefix) {
			r.waitsFor = slow.kind
		}
	}
	r.allocates = slices.Contains(allocatorFiles, symbol.File) || text.HasAnyPrefix(name, allocators...)
	r.unlocks = name == "up" || text.HasAnyPrefix(name, unlockers...)
	r.locks = r.waitsFor != "" || name == "down" || symbol.Subsystem == "kernel/locking" || text.HasAnyPrefix(name, lockers...)
	return r
}

// leading returns how many frames from the leaf on have some role.
func leading(frames []kernelFrame, has func(role) bool) (count int) {
	for count < len(frames) && has(frames[count].role) {
		count++
	}
	return count
}

// withinLock returns how many frames from the leaf are those of waiting for a lock. Those of a sleep begin in the scheduler.
func withinLock(frames []kernelFrame) int {
	asleep := leading(frames, func(r role) bool { return r.schedules })
	if locking := leading(frames[asleep:], func(r role) bool { return r.locks }); locking > 0 {
		return asleep + locking
	}
	return 0
}

// withinUnlock returns how many frames from the leaf are those of giving a lock up, and perhaps of waking a waiter.
func withinUnlock(frames []kernelFrame) int {
	const deepest = 10
	unlock := slices.IndexFunc(frames[:min(len(frames), deepest)], func(f kernelFrame) bool { return f.unlocks })
	if unlock < 0 {
		return 0
	}
	return unlock + leading(frames[unlock:], func(r role) bool { return r.unlocks || r.locks })
}

// withoutMachinery drops the frames that only act for their caller, so that the leaf is the code to be charged.
func withoutMachinery(frames []kernelFrame, within event.Machinery) []kernelFrame {
	var count int
	switch within {
	case event.NoMachinery:
		return frames
	case event.Allocator:
		count = leading(frames, func(r role) bool { return r.allocates })
	case event.Locking:
		count = withinLock(frames)
	case event.Unlocking:
		count = max(withinUnlock(frames), leading(frames, func(r role) bool { return r.locks }))
	}
	return frames[min(count, max(len(frames)-1, 0)):]
}

// LockIn returns the kind of lock that a sample's stack shows a wait for, or "". One with no span is of a spin.
func (r *Resolver) LockIn(sample *event.Sample) (kind string) {
	frames := r.kernel.untrimmedStack(sample)
	count := withinLock(frames)
	// The outermost counts, since a lock that sleeps has a spinlock of its own.
	for _, frame := range frames[:count] {
		if frame.waitsFor != "" {
			kind = frame.waitsFor
		}
	}
	switch spins := sample.Span == (event.Span{}); {
	case kind == "", spins && (frames[0].schedules || kind == kindFolio || kind == kindBit || kind == kindSocket):
		return ""
	case kind == kindFolio && count < len(frames) && waitsForOtherBit(frames[count].function):
		return ""
	}
	return kind
}

// waitsForOtherBit recognizes the callers that wait for a folio's writeback or its copy in a cache, and not for its lock.
func waitsForOtherBit(function string) bool {
	return slices.ContainsFunc([]string{"writeback", "stable", "private_2", "fscache"}, func(word string) bool { return strings.Contains(function, word) })
}

// Unlocks reports whether a sample's stack is that of giving a lock up.
func (r *Resolver) Unlocks(sample *event.Sample) bool {
	return withinUnlock(r.kernel.untrimmedStack(sample)) > 0
}

// IsForSideBand reports whether a sample is of the buffer in which the kernel builds a mapped file's path for perf events.
// It takes one at every mmap of a file, but only while someone listens, as kprof does.
func (r *Resolver) IsForSideBand(sample *event.Sample) bool {
	if sample.Source.Within != event.Allocator && !strings.HasPrefix(sample.Source.Event, "kmem:") {
		return false
	}
	if _, isSaved := r.config.Host.(process.SavedHost); isSaved {
		return false // every sample of another tool's counts
	}
	frames := withoutMachinery(r.kernel.untrimmedStack(sample), event.Allocator)
	return len(frames) > 0 && strings.HasPrefix(frames[0].function, "perf_event_mmap")
}

// Variable names the kernel's global variable that holds an address, or returns "".
func (r *Resolver) Variable(address uint64) string {
	if r.kernel.table == nil {
		return ""
	}
	return r.kernel.table.Variable(address)
}
