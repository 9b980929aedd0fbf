// Samples perf events other than the clock: those of a PMU, and the kernel's software counters.
#pragma once
#include "traced.h"

// A counter moves by one period for each run of its program, unless the kernel skipped some runs.
INLINE void count_skipped_runs(void *ctx, struct pacer *pacer, u64 period, u64 weight, bool wanted)
{
	struct bpf_perf_event_value value;
	if (bpf_perf_prog_read_value(ctx, &value, sizeof value))
		return;

	// The kernel changes the period to hold a frequency, and either one may have applied.
	u64 longer = period > pacer->last_period ? period : pacer->last_period;
	u64 overflows = (value.counter - pacer->counted + longer / 8) / longer;
	if (overflows > pacer->runs && pacer->last_period && wanted)
		COUNT_LOST(skipped_ticks, (overflows - pacer->runs) * period / (weight ?: 1));
	pacer->counted = value.counter;
	pacer->last_period = period;
	pacer->runs = 0;
}

INLINE void sample_counter(struct bpf_perf_event_data *ctx, u32 event, struct verdict verdict)
{
	u32 slot = claim_slot();
	struct scratch *s = begin_event(slot, event, RECORD_EVENT, verdict.weight, verdict.ids, verdict.interest);
	if (s && !settings.keep_idle && is_idle_task() && !setting_of(event)->is_paced)
		s->sample.flags |= SAMPLE_IDLE;
	if (!s || !finish_at_overflow(ctx, s, slot))
		COUNT_LOST(samples, 1);
	if (s && setting_of(event)->is_paced)
		spend_time(s->sample.time);
	release_slot(slot);
}

// The kernel has chosen this overflow itself, so it is always sampled. That of a PMU may come in an NMI.
INLINE void sample_overflow(struct bpf_perf_event_data *ctx, u32 event, struct pacer *pacer)
{
	struct verdict verdict = { .ids = current_ids(), .weight = ctx->sample_period };
	verdict.interest = interest_in_current(verdict.ids);
	bool wanted = verdict.interest.wanted && !is_mere_idling(ctx);
	count_skipped_runs(ctx, pacer, verdict.weight, verdict.weight, wanted);
	if (wanted && ring_is_held_here())
		COUNT_LOST(nested_ticks, 1);
	else if (wanted)
		sample_counter(ctx, event, verdict);
}

SEC("perf_event")
int count_overflow(struct bpf_perf_event_data *ctx)
{
	u32 event = own_event();
	struct pacer *pacer = pacer_of(event);
	if (pacer) {
		pacer->runs++;
		MARKED(ctx, sample_overflow(ctx, event, pacer));
	}
	return 0;
}

// The kernel runs this program at every count of the event, and a pacer chooses which of them are sampled.
SEC("perf_event")
int count_each(struct bpf_perf_event_data *ctx)
{
	u32 event = own_event(), stratum = stratum_by_thread();
	struct pacer *pacer = pacer_of(event);
	if (!pacer)
		return 0;
	pacer->runs++;
	if (!is_due(event, pacer, stratum, 1))
		return 0;

	enum origin origin = origin_of(ctx);
	struct mark outer = mark_cpu(ctx);
	struct verdict verdict = judge(ctx, origin, event, stratum, 1);
	count_skipped_runs(ctx, pacer, 1, verdict.weight, verdict.weight);
	if (verdict.weight)
		sample_counter(ctx, event, verdict);
	unmark_cpu(outer);
	return 0;
}
