// Runs each time that a CPU's perf event overflows.
#pragma once
#include "capture.h"
#include "filter.h"

SEC("perf_event")
int take_sample(struct bpf_perf_event_data *ctx)
{
	bool idle = !(u32)bpf_get_current_pid_tgid();
	if (idle && !settings.keep_idle)
		return 0;
	struct ids ids = current_ids();
	struct scratch *s = scratch_in(SLOT_SAMPLE);
	if (!s || !wants_current(ids))
		return 0;

	begin_capture(s, ids, RECORD_SAMPLE, ctx->sample_period);
	// The context can be read only word by word, at offsets known when loading.
#pragma clang loop unroll(full)
	for (int i = 0; i < REG_COUNT; i++)
		s->copy.regs[i] = ((volatile u64 *)ctx->regs)[i];

	bool sent = in_user_mode(s->copy.regs) ? finish_in_user_mode(ctx, s, SLOT_SAMPLE) :
						 finish_in_kernel_mode(ctx, s, SLOT_SAMPLE);
	if (!sent)
		COUNT_LOST(samples, 1);
	return 0;
}
