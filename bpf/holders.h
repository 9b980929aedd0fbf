// Sends the stack of a task as it gives up a lock that others wait for.
#pragma once
#include "lockwaits.h"
#include "traced.h"

enum {
	// Shorter holds are sampled only during a sampled wait.
	LONG_HOLD = MILLISECOND / 10,
	// Longer ones are sampled even beyond the budget.
	VERY_LONG_HOLD = MILLISECOND,
	HOLDER_BURST = 256,
	// One unlock may wake several readers, one after another.
	SAME_UNLOCK = MILLISECOND / 50,
};

// What the CPUs tell each other of a lock. It lies at the index that the top bits of its hash give.
struct contended {
	u64 lock, touched_at;
	u64 waiting_since; // when the first of its present waiters came
	u64 released_at, released_by, taken_at;
	u64 free_time; // the sum of the gaps from a release until a waiter ran and had the lock
	s32 waiters, watchers;
	// When a stack was last taken with some lock of this index held, which made its waiters wait longer.
	u64 delayed_lock, delayed_from, delayed_until;
};

TABLE(contended_locks, struct contended);

INLINE u64 later(u64 a, u64 b) { return a > b ? a : b; }

INLINE struct contended *contended_at(u64 lock)
{
	u32 index = mix(0, lock) >> (64 - CONTENDED_BITS);
	return bpf_map_lookup_elem(&contended_locks, &index);
}

INLINE void note_delay(u64 lock, u64 from)
{
	struct contended *contended = contended_at(lock);
	if (contended) {
		contended->delayed_lock = lock;
		contended->delayed_from = from;
		contended->delayed_until = bpf_ktime_get_ns();
	}
}

// Returns how much of a wait, which is just ending, kprof itself has caused.
INLINE u64 delay_within(struct lock_wait *wait, u64 now)
{
	struct contended *contended = contended_at(wait->lock);
	if (!contended || contended->delayed_lock != wait->lock)
		return 0;
	u64 from = later(contended->delayed_from, wait->since), until = contended->delayed_until;
	return from < until && until <= now ? until - from : 0;
}

// A wait whose index another lock is using gets no holders. Counts that a missed end has left wrong are given up in time.
INLINE void join_waiters(struct lock_wait *wait)
{
	struct contended *contended = contended_at(wait->lock);
	if (!contended)
		return;
	if (contended->waiters <= 0 || (contended->lock != wait->lock && (s64)(wait->since - contended->touched_at) > STILL_IN_USE)) {
		contended->lock = wait->lock;
		contended->waiting_since = wait->since;
		contended->waiters = contended->watchers = 0;
	}
	if (contended->lock != wait->lock)
		return;

	contended->touched_at = wait->since;
	wait->free_before = contended->free_time;
	wait->is_counted = true;
	wait->is_watcher = wait->weight != 0;
	__sync_fetch_and_add(&contended->waiters, 1);
	__sync_fetch_and_add(&contended->watchers, wait->is_watcher);
}

// Null unless a wait is counted among its lock's.
INLINE struct contended *contended_by(struct lock_wait *wait)
{
	struct contended *contended = wait->is_counted ? contended_at(wait->lock) : 0;
	return contended && contended->lock == wait->lock ? contended : 0;
}

INLINE void leave_waiters(struct lock_wait *wait)
{
	struct contended *contended = contended_by(wait);
	if (contended) {
		__sync_fetch_and_add(&contended->waiters, -1);
		__sync_fetch_and_add(&contended->watchers, -(s32)wait->is_watcher);
	}
}

INLINE void note_taking(struct lock_wait *wait, u64 now)
{
	struct contended *contended = contended_by(wait);
	if (!contended)
		return;
	u64 released_at = contended->released_at;
	if (released_at > later(contended->taken_at, contended->waiting_since) && released_at < now)
		contended->free_time += now - released_at;
	contended->taken_at = now;
}

// Returns for how much of a wait nobody held the lock.
INLINE u64 free_time_within(struct lock_wait *wait)
{
	struct contended *contended = contended_by(wait);
	return contended ? contended->free_time - wait->free_before : 0;
}

// Holders have twice the budget of waits. This is the generic cell rate algorithm.
INLINE bool may_sample_holder(u64 now)
{
	const volatile struct event_setting *setting = setting_of(settings.lock_event);
	struct cpu_state *cpu = only_entry(&cpu_states);
	u64 interval = 500 * MILLISECOND / setting->budget;
	if (!cpu || (setting->period != 1 && cpu->holder_due > now + HOLDER_BURST * interval))
		return false;
	cpu->holder_due = later(cpu->holder_due, now) + interval;
	return true;
}

INLINE void sample_holder(void *ctx, struct contended *contended, u64 lock, const bool at_wake_up)
{
	u64 now = bpf_ktime_get_ns(), task = bpf_get_current_task();
	u64 since = later(later(contended->released_at, contended->taken_at), contended->waiting_since);
	if (at_wake_up && contended->released_by == task && now - contended->released_at < SAME_UNLOCK)
		return;
	contended->released_at = now;
	contended->released_by = task;
	s64 held = now - since;
	if (held <= 0 || (held < LONG_HOLD && contended->watchers <= 0) || (held < VERY_LONG_HOLD && !may_sample_holder(now)))
		return;

	u32 slot = claim_slot();
	struct scratch *s = begin_event(slot, settings.lock_event, RECORD_HOLDER, 0, current_ids(), (struct interest){ .in_task = true });
	if (s) {
		s->sample.time = now;
		s->sample.flags |= was_in_interrupt(address_of_arguments(ctx)) ? SAMPLE_IN_INTERRUPT : 0;
		s->sample.detail.address = lock;
		s->sample.detail.since = since;
	}
	if (!end_event(ctx, s, slot))
		COUNT_LOST(unsent_causes, 1);
	note_delay(lock, now);
}

INLINE void note_release(void *ctx, u64 lock, const bool at_wake_up)
{
	struct contended *contended = contended_at(lock);
	if (contended && contended->lock == lock && contended->waiters > 0 && origin_of(ctx) == FROM_KERNEL)
		MARKED(ctx, sample_holder(ctx, contended, lock, at_wake_up));
}

SEC("raw_tp/contended_release")
int release_lock(u64 *args)
{
	note_release(args, args[0], false);
	return 0;
}

// Without that tracepoint, the holder of a sleeping lock shows as it wakes a waiter. Go checks that its stack is an unlock's.
SEC("raw_tp/sched_waking")
int wake_lock_waiter(void *ctx)
{
	u64 woken = argument(address_of_arguments(ctx), positions.woken_task);
	struct lock_wait *wait = lock_wait_of(kernel_u32(woken + layout.task_tid));
	if (wait && woken != bpf_get_current_task())
		note_release(ctx, wait->lock, true);
	return 0;
}
