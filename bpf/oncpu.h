// Takes a sample each time that a CPU's perf event overflows.
#pragma once
#include "capture.h"
#include "cause.h"
#include "ticks.h"

INLINE bool is_idle_task(void) { return !(u32)bpf_get_current_pid_tgid(); }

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

INLINE void count_unsent_sample(void)
{
	if (ring_is_held_here())
		COUNT_LOST(nested_ticks, 1);
	else
		COUNT_LOST(samples, 1);
}

SEC("perf_event")
int take_sample(struct bpf_perf_event_data *ctx)
{
	struct ticker *ticker = only_entry(&tickers);
	struct scratch *s = scratch_in(SLOT_SAMPLE);
	if (!ticker || !s)
		return 0;

	struct ids ids = current_ids();
	struct interest interest = interest_in_current(ids);
	count_worker_tick(interest);
	bool idle = is_idle_task(), wanted = interest.wanted;
	// Most of the idle task's samples are of the idling itself. Go looks at the stacks of the rest.
	if (idle && !settings.keep_idle && settings.has_layout && !was_in_interrupt(ctx->regs[REG_SP]))
		wanted = false;
	ticker->just_sampled = true;
	if (settings.clock_period)
		count_late_ticks(ticker, idle, wanted);
	else
		count_skipped_ticks(ctx, ticker, ctx->sample_period, wanted);
	if (!wanted)
		return 0;

	begin_capture(s, ids, RECORD_SAMPLE, ctx->sample_period);
	note_interest(&s->sample, interest);
	s->sample.flags |= idle ? SAMPLE_IDLE : 0;
	// The context can be read only word by word, at offsets known when loading.
#pragma clang loop unroll(full)
	for (int i = 0; i < REG_COUNT; i++)
		s->copy.regs[i] = ((volatile u64 *)ctx->regs)[i];

	bool sent;
	if (in_user_mode(s->copy.regs)) {
		sent = finish_in_user_mode(ctx, s, SLOT_SAMPLE);
	} else {
		take_kernel_stack(ctx, s, s->copy.regs);
		sent = finish_in_kernel_mode(ctx, s, SLOT_SAMPLE);
	}
	if (!sent)
		count_unsent_sample();
	if (settings.clock_period)
		count_overrun_ticks(ticker);
	return 0;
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
	if (args[0] != ticker->timer || bpf_ktime_get_ns() + settings.clock_period / 8 < ticker->due)
		return 0;

	struct ids ids = current_ids();
	struct interest interest = interest_in_current(ids);
	count_worker_tick(interest);
	bool idle = is_idle_task();
	count_late_ticks(ticker, idle, interest.wanted);
	struct scratch *s = scratch_in(SLOT_SAMPLE);
	if (!s || !interest.wanted)
		return 0;

	begin_capture(s, ids, RECORD_SAMPLE, settings.clock_period);
	note_interest(&s->sample, interest);
	s->sample.flags |= SAMPLE_FROM_TIMER | (idle ? SAMPLE_IDLE : 0);
	take_kernel_stack(args, s, 0);
	if (!finish_in_kernel_mode(args, s, SLOT_SAMPLE))
		count_unsent_sample();
	return 0;
}
