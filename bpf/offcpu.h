// Times each wait from switch-out to switch-in. docs/off-cpu.md explains how waits are sampled.
#pragma once
#include "capture.h"
#include "cause.h"
#include "lockwaits.h"
#include "reentry.h"

enum {
	TASK_UNINTERRUPTIBLE = 0x2,
	TASK_DEAD = 0x80,
	TASK_WAKING = 0x200,
	TASK_NOLOAD = 0x400,
	TASK_RTLOCK_WAIT = 0x1000,
};

enum {
	PACE_PERIOD = 20 * MILLISECOND,
	CAPTURES_PER_PERIOD = 50,
	QUIET_THREAD = 100 * MILLISECOND,
};

struct {
	MAP_NUMBER(type, BPF_MAP_TYPE_HASH);
	MAP_NUMBER(max_entries, 1);
	MAP_TYPE(key, u32);
	MAP_TYPE(value, struct waiter);
} waiters SEC(".maps");

struct switches {
	u64 period_start;
	u32 in_this_period, in_last_period;
	// A wait that has just ended, whose stack is to be taken once its thread runs.
	u64 late_since;
	u32 late_waiter, late_state;
};

struct {
	MAP_NUMBER(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	MAP_NUMBER(max_entries, 1);
	MAP_TYPE(key, u32);
	MAP_NUMBER(value_size, sizeof(struct switches));
} cpu_switches SEC(".maps");

// A waker on another CPU overwrites a task's state at once. The scheduler's note for the load average outlasts that.
INLINE u32 read_task_state(u64 task)
{
	u32 state = kernel_u32(task + layout.task_state);
	if (state != TASK_WAKING)
		return state;
	bool adds_to_load = kernel_u32(task + layout.task_load_bit / 8) >> layout.task_load_bit % 8 & 1;
	return adds_to_load ? TASK_UNINTERRUPTIBLE : state;
}

// Zero for a kernel thread that only waits for work.
INLINE u32 wait_state_of(u64 task, u32 task_state)
{
	if (!task_state)
		return WAIT_RUNNABLE;
	if ((task_state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) == TASK_UNINTERRUPTIBLE || task_state & TASK_RTLOCK_WAIT)
		return WAIT_UNINTERRUPTIBLE;
	return task_flags(task) & PF_KTHREAD ? 0 : WAIT_SLEEPING;
}

// Where locks have tracepoints, those that lack one all sleep uninterruptibly.
INLINE bool is_followed(u32 key, u32 state)
{
	if (!settings.only_lock_waits)
		return state;
	if (!settings.traces_locks)
		return state && state != WAIT_RUNNABLE;
	return state == WAIT_UNINTERRUPTIBLE && !sleeps_on_traced_lock(key);
}

// Returns how many waits the next one stands for, or zero to skip it. Only the past decides, so sums are unbiased.
INLINE u32 draw_weight(struct waiter *waiter, u64 now)
{
	struct switches *cpu = only_entry(&cpu_switches);
	if (!cpu)
		return 1;

	u64 age = now - cpu->period_start;
	if (age > PACE_PERIOD) {
		cpu->in_last_period = age < 2 * PACE_PERIOD ? cpu->in_this_period : 0;
		cpu->in_this_period = 0;
		cpu->period_start = now;
	}
	u32 busiest = ++cpu->in_this_period > cpu->in_last_period ? cpu->in_this_period : cpu->in_last_period;
	u32 stride = busiest / CAPTURES_PER_PERIOD + 1;
	if (stride == 1 || now - waiter->last_captured > QUIET_THREAD)
		return 1;
	return bpf_get_prandom_u32() % stride ? 0 : stride;
}

// A stack taken late is complete only with sched_exit_tp, so older kernels do it less.
INLINE u64 shortest_outlier(void) { return settings.has_sched_exit ? MILLISECOND / 10 : MILLISECOND; }

// A wait far beyond the thread's usual is always counted, as itself.
INLINE bool is_outlier(struct waiter *waiter, u64 length)
{
	return length > shortest_outlier() && length > 8 * waiter->typical_wait;
}

// As a function of its own, this keeps a large variable off the stack beneath the unwinders.
VERIFIED_ONCE int add_waiter(u32 key)
{
	struct waiter fresh = {};
	return bpf_map_update_elem(&waiters, &key, &fresh, BPF_NOEXIST);
}

INLINE struct waiter *waiter_for(u32 key)
{
	struct waiter *waiter = bpf_map_lookup_elem(&waiters, &key);
	if (waiter)
		return waiter;

	add_waiter(key);
	waiter = bpf_map_lookup_elem(&waiters, &key);
	if (!waiter)
		COUNT_LOST(waits, 1);
	return waiter;
}

INLINE bool send_own_wait_stack(void *ctx, struct ids ids, struct interest interest, u32 key, u64 since, u32 state)
{
	struct scratch *s = scratch_in(SLOT_SWITCH);
	if (!s)
		return false;

	begin_capture(s, ids, RECORD_WAIT_STACK, since);
	note_interest(&s->sample, interest);
	s->sample.waiter = key;
	s->sample.wait_state = state;
	s->sample.detail.in_lock_wait = settings.traces_locks && sleeps_on_traced_lock(key);
	take_kernel_stack(ctx, s, 0);
	return finish_in_kernel_mode(ctx, s, SLOT_SWITCH);
}

// Makes a task the scratch's, and returns its address as a plain number, which the verifier lets offsets be added to.
INLINE u64 untyped(struct scratch *s, void *typed_task)
{
	s->task = (u64)typed_task;
	return *(volatile u64 *)&s->task;
}

// Describes a task that is not running, whose memory BPF cannot read. Returns the size of the record.
INLINE u64 describe_other_task(struct scratch *s, void *typed_task, u32 key, struct waiter *waiter, u64 now)
{
	u64 task = untyped(s, typed_task);
	struct ids ids = task_ids(task);

	s->sample = (struct sample){
		.time = now,
		.kind = RECORD_WAIT_STACK,
		.wait_state = waiter->state,
		.flags = waiter->last_captured ? 0 : SAMPLE_ADOPTED,
		.value = waiter->since,
		.cgroup = task_cgroup_id(task),
		.pid = ids.pid,
		.tid = ids.tid,
		.waiter = key,
		.cpu = kernel_u32(task + layout.task_cpu),
	};
	bpf_probe_read_kernel(s->sample.comm, sizeof s->sample.comm, task + layout.task_comm);
	describe_task(&s->sample, task);
	s->sample.detail.in_lock_wait = settings.traces_locks && sleeps_on_traced_lock(key);
	note_interest(&s->sample, (struct interest){ .cause = cause_of(task, task_flags(task)), .in_task = !waiter->for_its_cause });
	s->sample.kernel_frames = frames_in(bpf_get_task_stack(typed_task, s->frames, MAX_KERNEL_FRAMES * sizeof(u64), 0));

	note_system_call(&s->sample, task, s->copy.regs, read_user_regs(s->copy.regs, task, typed_task));
	s->copy.base = s->copy.regs[REG_SP] - RED_ZONE;
	s->copy.size = 0;
	s->copy.thread_pointer = kernel_u64(task + layout.task_tls);
	if (ids.pid && task_user_mm(task) && has_user_stack(s)) {
		s->sample.user_stack = USER_REGISTERS;
		if (in_32_bit_mode(s->copy.regs)) {
			s->sample.user_stack = USER_32_BIT;
			add_user_frame(s, s->copy.regs[REG_PC]);
		}
	}
	return append_registers(s);
}

VERIFIED_ONCE int send_wait_end(u32 key, u64 since, u64 overhead, u64 until, u32 weight)
{
	struct wait_time end = { until, RECORD_WAIT_TIME, true, 0, key, since, overhead, weight };

	if (!send(&end, sizeof end))
		COUNT_LOST(wait_ns, (until - since - overhead) * weight);
	return 0;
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

// The captured waits are a random choice, so on average they differ from the skipped ones only by what capturing adds.
INLINE void learn_capture_delay(struct waiter *waiter, s64 length)
{
	if (!waiter->weight)
		waiter->skipped_wait += (length - waiter->skipped_wait) >> 4;
	else if (waiter->weight > 1 && waiter->to_idle)
		waiter->capture_delay += (length - waiter->skipped_wait - waiter->capture_delay) >> 5;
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
