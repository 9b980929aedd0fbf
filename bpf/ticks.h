// Counts the ticks that a CPU's clock had, and for which the sampling program did not run.
#pragma once
#include "output.h"

struct ticker {
	u64 due; // when the clock's next tick is expected
	u64 timer; // the address of the clock's struct hrtimer
	bool just_sampled, was_idle;
};

struct {
	MAP_NUMBER(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	MAP_NUMBER(max_entries, 1);
	MAP_TYPE(key, u32);
	MAP_NUMBER(value_size, sizeof(struct ticker));
} tickers SEC(".maps");

// When each CPU was last seen to come online. Only Go writes it.
struct {
	MAP_NUMBER(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	MAP_NUMBER(max_entries, 1);
	MAP_TYPE(key, u32);
	MAP_TYPE(value, u64);
} online_since SEC(".maps");

// Returns how many ticks have been due up to now, and moves on to the next one.
INLINE u64 pass_ticks(struct ticker *ticker, u64 now)
{
	u64 ticks = now < ticker->due ? 0 : (now - ticker->due) / settings.clock_period + 1;

	ticker->due += ticks * settings.clock_period;
	return ticks;
}

// A timer that fires late skips the ticks that it has overslept. It keeps its phase, which the earliest tick shows best.
INLINE void count_late_ticks(struct ticker *ticker, bool idle, bool wanted)
{
	u64 now = bpf_ktime_get_ns(), *online = only_entry(&online_since);
	// The first tick misses none, and nor does the first after the CPU was offline.
	if (!online || ticker->due <= *online || now < ticker->due)
		ticker->due = now;
	u64 missed = pass_ticks(ticker, now) - 1;

	// A hypervisor is often slow to wake an idle CPU, and no work is lost by that.
	if (missed && (settings.keep_idle || (!idle && !ticker->was_idle))) {
		COUNT_LOST(all_late_ticks, missed);
		if (wanted)
			COUNT_LOST(late_ticks, missed);
	}
	ticker->was_idle = idle;
}

// Ticks that come due while a sample is being taken are skipped too.
INLINE void count_overrun_ticks(struct ticker *ticker)
{
	u64 missed = pass_ticks(ticker, bpf_ktime_get_ns());

	if (missed)
		COUNT_LOST(overrun_ticks, missed);
}
