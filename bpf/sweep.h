// Visits every task when Go asks, to report the waits that are still going on.
#pragma once
#include "offcpu.h"

struct bpf_iter_meta {
	void *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	void *task;
};

INLINE bool write_sized(void *seq, void *record, u64 size)
{
	u64 prefix = size;
	return !bpf_seq_write(seq, &prefix, sizeof prefix) && !bpf_seq_write(seq, record, size);
}

INLINE bool is_running_or_dead(u64 task) { return (u8)kernel_u32(task + layout.task_on_cpu) || kernel_u32(task + layout.task_state) & TASK_DEAD; }

// Starts the clock for a thread that was already waiting when kprof began. Go checks its cgroup.
INLINE struct waiter *adopt(u64 task, u32 key, u64 now)
{
	struct ids ids = task_ids(task);
	u32 state = wait_state_of(task, read_task_state(task));
	if (!is_followed(key, state) || ids.pid == settings.own_pid || !wants_task(ids, task) || !wants_cpu(kernel_u32(task + layout.task_cpu)))
		return 0;

	struct waiter *waiter = waiter_for(key);
	if (waiter && !waiter->since) {
		waiter->since = now;
		waiter->state = state;
	}
	return waiter;
}

// When the output is full the kernel discards this task's part and runs the program on it again.
SEC("iter/task")
int sweep_waits(struct bpf_iter__task *ctx)
{
	void *typed_task = ctx->task, *seq = ctx->meta->seq;
	struct scratch *s = scratch_in(SLOT_SWEEP);
	if (!typed_task || !s)
		return 0;

	u64 task = untyped(s, typed_task);
	if (is_running_or_dead(task))
		return 0;

	u32 key = kernel_u32(task + layout.task_tid);
	struct waiter *live = bpf_map_lookup_elem(&waiters, &key) ?: adopt(task, key, bpf_ktime_get_ns());
	if (!live)
		return 0;
	struct waiter waiter = *live;
	u64 now = bpf_ktime_get_ns();
	bool adopted = !waiter.last_captured;
	if (!waiter.since || (waiter.weight != 1 && !adopted && !is_outlier(&waiter, now - waiter.since)))
		return 0;

	struct wait_time so_far = { now, RECORD_WAIT_TIME, false, 0, key, waiter.since, waiter.overhead, 1 };
	if (!waiter.weight && !write_sized(seq, &s->sample, describe_other_task(s, typed_task, key, &waiter, now)))
		return 0;
	if (write_sized(seq, &so_far, sizeof so_far) && live->since == waiter.since)
		live->weight = 1;
	return 0;
}
