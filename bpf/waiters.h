// Keeps a record of each thread that waits, and chooses the waits whose stacks are captured.
#pragma once
#include "capture.h"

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

// An outlier's stack is taken when its wait ends, and is complete only with sched_exit_tp. Without that, fewer waits are outliers.
INLINE u64 shortest_outlier(void) { return settings.has_sched_exit ? MILLISECOND / 10 : MILLISECOND; }

// A wait far beyond the thread's usual is always counted, as itself.
INLINE bool is_outlier(struct waiter *waiter, u64 length)
{
	return length > shortest_outlier() && length > 8 * waiter->typical_wait;
}

// The captured waits are a random choice, so on average they differ from the skipped ones only by what capturing adds.
INLINE void learn_capture_delay(struct waiter *waiter, s64 length)
{
	if (!waiter->weight)
		waiter->skipped_wait += (length - waiter->skipped_wait) >> 4;
	else if (waiter->weight > 1 && waiter->to_idle)
		waiter->capture_delay += (length - waiter->skipped_wait - waiter->capture_delay) >> 5;
}
