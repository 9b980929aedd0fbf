// Sends the stack of whatever ends a wait that is being recorded.
#pragma once
#include "offcpu.h"
#include "submitter.h"

INLINE bool is_recorded(struct waiter *waiter, u64 now)
{
	// A thread can be woken just before it leaves the CPU. Its wait will be recorded if all of its waits are.
	if (!waiter->since)
		return waiter->weight == 1;
	return waiter->state != WAIT_RUNNABLE && (waiter->weight || is_outlier(waiter, now - waiter->since));
}

INLINE void sample_waker(void *ctx)
{
	u64 task = bpf_get_current_task(), arguments = address_of_arguments(ctx), woken = argument(arguments, positions.woken_task);
	u32 key = kernel_u32(woken + layout.task_tid);
	struct waiter *waiter = woken != task ? bpf_map_lookup_elem(&waiters, &key) : 0;
	if (!waiter)
		return;
	u64 now = bpf_ktime_get_ns();
	struct scratch *s = is_recorded(waiter, now) ? scratch_in(SLOT_WAKER) : 0;
	if (!s)
		return;

	begin_capture(s, current_ids(), RECORD_WAKER, now);
	s->sample.waiter = key;
	bool in_interrupt = was_in_interrupt(arguments);
	s->sample.flags |= in_interrupt ? SAMPLE_IN_INTERRUPT : 0;
	take_kernel_stack(ctx, s, 0);
	// Only the stack tells a softirq that the task runs itself from one that interrupted it.
	if (!(in_interrupt && !s->sample.softirq ? send_frames(s) : finish_in_kernel_mode(ctx, s, SLOT_WAKER)))
		COUNT_LOST(unsent_causes, 1);
	if (waiter->since && waiter->weight > 1)
		waiter->waker_overhead = bpf_ktime_get_ns() - now;
}

SEC("raw_tp/sched_waking")
int on_waking(void *ctx)
{
	MARKED(ctx, sample_waker(ctx));
	return 0;
}
