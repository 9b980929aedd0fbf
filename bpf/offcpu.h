// Times each wait from switch-out to switch-in. docs/off-cpu.md explains how waits are sampled.
#pragma once
#include "reentry.h"
#include "waiters.h"
#include "waitrecords.h"

enum {
	TASK_UNINTERRUPTIBLE = 0x2,
	TASK_DEAD = 0x80,
	TASK_WAKING = 0x200,
	TASK_NOLOAD = 0x400,
	TASK_RTLOCK_WAIT = 0x1000,
};

// A waker on another CPU may already have overwritten the state with TASK_WAKING.
// Then sched_contributes_to_load still shows whether the sleep was uninterruptible.
INLINE u32 read_task_state(u64 task)
{
	u32 state = kernel_u32(task + layout.task_state);
	if (state != TASK_WAKING)
		return state;
	bool adds_to_load = kernel_u32(task + layout.task_load_bit / 8) >> layout.task_load_bit % 8 & 1;
	return adds_to_load ? TASK_UNINTERRUPTIBLE : state;
}

// Returns an enum wait_state, or zero for a kernel thread that only waits for work.
INLINE u32 wait_state_of(u64 task, u32 task_state)
{
	if (!task_state)
		return WAIT_RUNNABLE;
	if ((task_state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE || task_state & TASK_RTLOCK_WAIT)
		return WAIT_UNINTERRUPTIBLE;
	return task_flags(task) & PF_KTHREAD ? 0 : WAIT_SLEEPING;
}

// Reports whether the recording times this wait. If it wants only locks and the kernel traces them, it needs just
// the waits for the locks that fire no tracepoint, all of which sleep uninterruptibly.
INLINE bool is_followed(u32 key, u32 state)
{
	if (!settings.only_lock_waits)
		return state;
	if (!settings.traces_locks)
		return state && state != WAIT_RUNNABLE;
	return state == WAIT_UNINTERRUPTIBLE && !sleeps_on_traced_lock(key);
}

// The tracepoint's arguments are preempt, prev and next, and since Linux 5.18 prev_state.
INLINE u32 state_at_switch(u64 *args, u64 task)
{
	if ((u8)args[0])
		return 0;
	return settings.has_prev_state ? args[3] : read_task_state(task);
}

INLINE void switch_out(u64 *args, bool to_idle, u64 now)
{
	u32 key = bpf_get_current_pid_tgid();
	struct ids ids = current_ids();
	if (!key || ids.pid == settings.own_pid)
		return;

	// A task has lost its PID by its last switch, so no filter would know it.
	u64 task = bpf_get_current_task();
	u32 task_state = state_at_switch(args, task);
	if (task_state & TASK_DEAD) {
		bpf_map_delete_elem(&waiters, &key);
		return;
	}
	struct interest interest = interest_in_current(ids);
	if (!interest.wanted || !wants_cpu(bpf_get_smp_processor_id()))
		return;
	u32 state = wait_state_of(task, task_state);
	struct waiter *waiter = is_followed(key, state) ? waiter_for(key) : 0;
	if (!waiter)
		return;

	waiter->since = now;
	waiter->state = state;
	waiter->weight = draw_weight(waiter, now);
	waiter->overhead = waiter->waker_overhead = 0;
	waiter->for_its_cause = !interest.in_task;
	if (!waiter->weight)
		return;

	waiter->last_captured = now;
	// If this does not fit, Go finds a time with no stack, and counts it as lost.
	send_own_wait_stack(args, ids, interest, key, now, state);
	// The capture made this wait longer, which the waits that it stands for were not. It held up the next task for all
	// of its time. On a CPU that goes idle it matters only if the wake-up comes meanwhile, so there the past decides.
	waiter->overhead = bpf_ktime_get_ns() - now;
	waiter->to_idle = to_idle;
	u64 usual_delay = waiter->weight > 1 && waiter->capture_delay > 0 ? waiter->capture_delay : 0;
	if (to_idle && usual_delay < waiter->overhead)
		waiter->overhead = usual_delay;
}

INLINE void send_late_stack(void *next, u32 key, struct waiter *waiter, u64 now)
{
	struct switches *cpu = only_entry(&cpu_switches);
	struct scratch *s = scratch_in(SLOT_SWITCH);
	if (!cpu || !s)
		return;

	if (settings.has_sched_exit) {
		cpu->late_since = waiter->since;
		cpu->late_waiter = key;
		cpu->late_state = waiter->state;
		return;
	}
	send(&s->sample, describe_other_task(s, next, key, waiter, now));
	send_wait_end(key, waiter->since, 0, now, 1);
}

INLINE void switch_in(void *next, u32 key, u64 now)
{
	struct waiter *waiter = key ? bpf_map_lookup_elem(&waiters, &key) : 0;
	if (!waiter || !waiter->since)
		return;

	// The waiter's stack and its waker's may have been taken at the same time.
	u64 elapsed = now - waiter->since, overhead = waiter->overhead + waiter->waker_overhead;
	overhead = overhead < elapsed ? overhead : elapsed;
	u64 length = elapsed - overhead;
	bool outlier = is_outlier(waiter, length);
	if (waiter->weight)
		send_wait_end(key, waiter->since, overhead, now, outlier ? 1 : waiter->weight);
	else if (outlier)
		send_late_stack(next, key, waiter, now);

	// One outlier must not hide the next, so it moves the average only a little.
	if (outlier)
		length = 8 * waiter->typical_wait + shortest_outlier();
	else
		learn_capture_delay(waiter, elapsed - waiter->waker_overhead);
	waiter->typical_wait += length / 8 - waiter->typical_wait / 8;
	waiter->since = 0;
}

SEC("tp_btf/sched_switch")
int on_switch(u64 *args)
{
	u64 now = bpf_ktime_get_ns();
	u32 next = kernel_u32(args[2] + layout.task_tid);

	struct mark outer = mark_cpu(args);
	if (settings.traces_locks) {
		note_switch_in_lock_wait(bpf_get_current_pid_tgid(), now, true);
		note_switch_in_lock_wait(next, now, false);
	}
	switch_in((void *)args[2], next, now);
	switch_out(args, !next, now);
	unmark_cpu(outer);
	return 0;
}

// Since Linux 6.16 this tracepoint runs in the thread that was switched in, where its memory can be read.
SEC("raw_tp/sched_exit_tp")
int after_switch(void *ctx)
{
	struct switches *cpu = only_entry(&cpu_switches);
	if (!cpu || !cpu->late_since)
		return 0;

	u64 since = cpu->late_since;
	u32 key = cpu->late_waiter;
	cpu->late_since = 0;
	struct mark outer = mark_cpu(ctx);
	struct ids ids = current_ids();
	if (key == (u32)bpf_get_current_pid_tgid())
		send_own_wait_stack(ctx, ids, interest_in_current(ids), key, since, cpu->late_state);
	send_wait_end(key, since, 0, bpf_ktime_get_ns(), 1);
	unmark_cpu(outer);
	return 0;
}
