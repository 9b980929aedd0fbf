// Takes a sample at each tick of a CPU's clock.
#pragma once
#include "capture.h"
#include "cause.h"
#include "lockwaits.h"
#include "reentry.h"
#include "ticks.h"

struct {
	MAP_NUMBER(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	MAP_NUMBER(max_entries, 1);
	MAP_TYPE(key, u32);
	MAP_TYPE(value, struct worker_ticks);
} worker_ticks SEC(".maps");

// A recording of some processes can then say how much of the kworkers' time it leaves out.
INLINE void count_worker_tick(struct interest interest)
{
	struct worker_ticks *ticks = interest.flags & PF_WQ_WORKER ? only_entry(&worker_ticks) : 0;
	if (ticks && !softirq_run_by(bpf_get_current_task())) {
		ticks->all++;
		ticks->caused += interest.cause != 0;
	}
}

INLINE bool clock_skips(struct bpf_perf_event_data *ctx)
{
	return in_user_mode(ctx->regs) ? settings.clock_skips_user : settings.clock_skips_kernel;
}

INLINE void sample_tick(struct bpf_perf_event_data *ctx)
{
	struct ticker *ticker = only_entry(&tickers);
	struct scratch *s = scratch_in(SLOT_SAMPLE);
	if (!ticker || !s)
		return;

	struct ids ids = current_ids();
	struct interest interest = interest_in_current(ids);
	count_worker_tick(interest);
	bool idle = is_idle_task(), wanted = interest.wanted && !is_mere_idling(ctx) && !clock_skips(ctx);
	ticker->just_sampled = true;
	count_late_ticks(ticker, idle, wanted);
	if (!wanted)
		return;

	begin_capture(s, ids, RECORD_SAMPLE, ctx->sample_period);
	note_interest(&s->sample, interest);
	s->sample.flags |= idle ? SAMPLE_IDLE : 0;
	s->sample.detail.in_lock_wait = BEYOND_CPU_TIME(settings.traces_locks) && spins_on_traced_lock();
	if (!finish_at_overflow(ctx, s, SLOT_SAMPLE))
		COUNT_LOST(samples, 1);
	count_overrun_ticks(ticker);
}

SEC("perf_event")
int take_sample(struct bpf_perf_event_data *ctx)
{
	MARKED(ctx, sample_tick(ctx));
	return 0;
}

INLINE void sample_skipped_tick(void *ctx, struct ticker *ticker)
{
	struct ids ids = current_ids();
	struct interest interest = interest_in_current(ids);
	count_worker_tick(interest);
	bool idle = is_idle_task(), wanted = interest.wanted && !settings.clock_skips_kernel;
	count_late_ticks(ticker, idle, wanted);
	struct scratch *s = scratch_in(SLOT_SAMPLE);
	if (!s || !wanted)
		return;

	begin_capture(s, ids, RECORD_SAMPLE, settings.clock_period);
	note_interest(&s->sample, interest);
	s->sample.flags |= SAMPLE_FROM_TIMER | (idle ? SAMPLE_IDLE : 0);
	take_kernel_stack(ctx, s, 0);
	if (!finish_in_kernel_mode(ctx, s, SLOT_SAMPLE))
		COUNT_LOST(samples, 1);
}

// The kernel skips take_sample while bpf_prog_active is set: during operations on BPF maps, and in kprobe and
// tracepoint programs. Raw tracepoints still run, so this one takes the sample as the clock's timer returns.
SEC("raw_tp/hrtimer_expire_exit")
int recover_sample(u64 *args)
{
	struct ticker *ticker = only_entry(&tickers);
	if (!ticker)
		return 0;
	if (ticker->just_sampled) {
		ticker->just_sampled = false;
		ticker->timer = args[0];
		return 0;
	}
	if (args[0] == ticker->timer && bpf_ktime_get_ns() + settings.clock_period / 8 >= ticker->due)
		MARKED(args, sample_skipped_tick(args, ticker));
	return 0;
}
