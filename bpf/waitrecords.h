// Sends the records of a wait: its stack, and its length.
#pragma once
#include "capture.h"
#include "cause.h"
#include "lockwaits.h"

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
