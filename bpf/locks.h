// Times every wait for a lock, and samples some. docs/events.md has the method.
//
// The stack is taken when the wait ends. At its beginning that would take longer than most spins, and hide their length.
#pragma once
#include "holders.h"
#include "slab.h"
#include "sweep.h"

// A lock that sleeps has a lock of its own within this many bytes, and so has an rwlock at this offset.
enum { SLEEPING_LOCK_SIZE = 128, RWLOCK_WAIT_LOCK = 4 };

INLINE bool only_spins(u32 flags) { return (flags & (LOCK_SPIN | LOCK_MUTEX)) == LOCK_SPIN; }

INLINE void forget_wait(struct lock_wait *wait)
{
	leave_waiters(wait);
	free_entry(wait);
}

// A wait's end is missed only if the kernel skipped its program, or if a second wait took its place.
VERIFIED_ONCE int lose_wait(u64 lock, u32 thread)
{
	struct lock_wait *wait = thread ? lock_wait_of(thread) : spin_on(lock);
	if (!wait || !wait->entry.key)
		return 0;
	if (wait->weight)
		COUNT_LOST(nested_events, 1);
	forget_wait(wait);
	return 0;
}

// Returns true if a beginning is only part of a wait that is going on: a mutex's next phase, or a wait for a lock's own lock.
VERIFIED_ONCE int continues_wait(u64 lock, u32 flags, u64 sp)
{
	struct lock_wait *rwlock = spin_on(lock - RWLOCK_WAIT_LOCK), *wait = lock_wait_of(bpf_get_current_pid_tgid());
	if (rwlock && rwlock->entry.key == lock - RWLOCK_WAIT_LOCK)
		return true;
	if (!wait)
		return false;
	if (only_spins(flags))
		return lock - wait->lock < SLEEPING_LOCK_SIZE;
	if (lock != wait->lock || !(flags & LOCK_MUTEX) || flags & wait->flags & LOCK_SPIN)
		return sp < wait->sp;

	u64 now = bpf_ktime_get_ns();
	end_phase(wait, now);
	wait->flags = flags;
	wait->slept_at = wait->slept_at ?: now;
	return true;
}

// Returns how many waits this one stands for, or zero to skip it. Only the past decides, so sums are unbiased.
VERIFIED_ONCE u64 draw_wait(u64 lock)
{
	u32 event = settings.lock_event, stratum = stratum_by_address(lock);
	struct pacer *pacer = pacer_of(event);
	return pacer && is_due(event, pacer, stratum, 1) ? weigh(event, stratum, 1, true) : 0;
}

INLINE void begin_wait(void *ctx, u64 lock, u32 flags)
{
	u64 sp = address_of_arguments(ctx);
	if (continues_wait(lock, flags, sp))
		return;
	// Where a holder is known by its waking a waiter, sleeping waiters are followed even if they are not recorded.
	struct interest interest = interest_in_event(ctx, current_ids());
	if (!interest.wanted && (only_spins(flags) || !settings.holders_wake))
		return;

	u32 thread = only_spins(flags) ? 0 : bpf_get_current_pid_tgid(), weight = interest.wanted ? draw_wait(lock) : 0;
	lose_wait(lock, thread);
	u64 now = bpf_ktime_get_ns();
	struct lock_wait *wait = thread ? claim_entry(&lock_waits, LOCK_WAIT_BITS, thread, now, false) : spin_on(lock);
	if (!wait)
		return;
	*wait = (struct lock_wait){
		.entry = { thread ?: lock, now },
		.lock = lock,
		.since = now,
		.phase_since = now,
		.slept_at = flags & LOCK_SPIN ? 0 : now,
		.sp = sp,
		.flags = flags,
		.weight = weight,
		.wanted = interest.wanted,
		.for_its_cause = !interest.in_task,
	};
	if (settings.follows_holders && interest.wanted)
		join_waiters(wait);
}

SEC("raw_tp/contention_begin")
int begin_contention(u64 *args)
{
	if (origin_of(args) == FROM_KERNEL)
		MARKED(args, begin_wait(args, args[0], args[1]));
	return 0;
}

// A wait that is long beside the recent ones is always counted, as itself.
VERIFIED_ONCE int is_long_wait(u64 length)
{
	struct pacer *pacer = pacer_of(settings.lock_event);
	if (!pacer)
		return false;

	bool is_longest = length > pacer->longest;
	bool is_long = is_longest || length * setting_of(settings.lock_event)->budget > pacer->waited;
	pacer->waited += length;
	if (is_longest)
		pacer->longest = length;
	return is_long;
}

INLINE void describe_wait(struct scratch *s, u32 slot, struct lock_wait *wait, u32 thread)
{
	struct detail *detail = &s->sample.detail;
	s->sample.waiter = thread;
	detail->address = wait->lock;
	detail->since = wait->since;
	detail->spun = wait->spun;
	detail->slept_at = wait->slept_at;
	detail->free_time = free_time_within(wait);
	detail->lock_flags = wait->flags;
	detail->is_mmap_lock = wait->lock == kernel_u64(s->task + layout.task_mm) + layout.mm_lock;
	find_slab_object(slot, wait->lock);
}

INLINE void end_wait(void *ctx, struct lock_wait *wait, u32 thread, bool got_it)
{
	u64 now = bpf_ktime_get_ns(), delay = delay_within(wait, now);
	if (settings.follows_holders && got_it)
		note_taking(wait, now);
	u32 weight = wait->wanted && is_long_wait(now - wait->since - delay) ? 1 : wait->weight;
	if (!weight)
		return;

	end_phase(wait, now);
	struct ids ids = current_ids();
	u32 slot = claim_slot();
	struct scratch *s = begin_event(slot, settings.lock_event, RECORD_LOCK_WAIT, weight, ids, interest_in_current(ids));
	if (s) {
		describe_wait(s, slot, wait, thread);
		s->sample.time = now;
		s->sample.detail.delay = delay;
		s->sample.detail.has_ended = true;
	}
	if (!end_event(ctx, s, slot))
		COUNT_LOST(events, 1);
	note_delay(wait->lock, now);
}

// The second argument is negative if the waiter gave up.
SEC("raw_tp/contention_end")
int end_contention(u64 *args)
{
	u64 lock = args[0];
	u32 thread = 0;
	struct lock_wait *wait = spin_on(lock);
	if (!wait || wait->entry.key != lock) {
		thread = bpf_get_current_pid_tgid();
		wait = lock_wait_of(thread);
	}
	if (!wait || wait->lock != lock)
		return 0;

	if (origin_of(args) == FROM_KERNEL)
		MARKED(args, end_wait(args, wait, thread, (s32)args[1] >= 0));
	else if (wait->weight)
		COUNT_LOST(nested_events, 1);
	forget_wait(wait);
	return 0;
}

// A preemptible kernel skips a program that a preempted task is still inside. This runs next, so that no wait stays open.
SEC("raw_tp/contention_end")
int end_contention_again(u64 *args)
{
	u32 thread = bpf_get_current_pid_tgid();
	struct lock_wait *wait = lock_wait_of(thread), *spin = spin_on(args[0]);
	if (spin && spin->entry.key == args[0])
		lose_wait(args[0], 0);
	else if (wait && wait->lock == args[0])
		lose_wait(args[0], thread);
	return 0;
}

// Reports the waits that are still going on. From now on each counts as itself.
SEC("iter/task")
int sweep_lock_waits(struct bpf_iter__task *ctx)
{
	void *typed_task = ctx->task, *seq = ctx->meta->seq;
	struct scratch *s = scratch_in(SLOT_SWEEP);
	u64 task = typed_task && s ? untyped(s, typed_task) : 0;
	if (!typed_task || !s || is_running_or_dead(task))
		return 0;

	u32 thread = kernel_u32(task + layout.task_tid);
	struct lock_wait *live = lock_wait_of(thread);
	if (!live || !live->wanted)
		return 0;
	u64 since = live->since;
	struct waiter waiter = { .last_captured = since, .for_its_cause = live->for_its_cause };
	u64 size = describe_other_task(s, typed_task, thread, &waiter, bpf_ktime_get_ns());
	s->sample.kind = RECORD_LOCK_WAIT;
	s->sample.event = settings.lock_event;
	s->sample.value = 1;
	describe_wait(s, SLOT_SWEEP, live, thread);
	if (live->entry.key == thread && live->since == since && write_sized(seq, &s->sample, size))
		live->weight = 1;
	return 0;
}
