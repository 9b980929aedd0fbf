// Sends the stack of a task that hands work over, and gives it an ID.
//
// The kernel's part of a stack is the dearest to take, and a busy task hands work over from the same few stacks.
// So beyond a budget the ID is a hash of the user stack and of what was handed over, and the stack is sent only now and then.
#pragma once
#include "cause.h"
#include "reentry.h"
#include "stackhash.h"

enum {
	MAX_HAND_OVERS = 6,
	RESEND_AFTER = 10 * MILLISECOND,
};

// The IDs that were sent lately, each at the index that its top bits give.
TABLE(sent_causes, struct entry);

// Chance has a part in this, or the stack after each pause would always be the one to be sent.
INLINE bool is_fresh(struct entry *sent, u64 now)
{
	u64 age = now - sent->touched_at;
	return age < RESEND_AFTER || (age < 10 * RESEND_AFTER && bpf_get_prandom_u32() % 8);
}

// Returns the cause for work that the running task hands over, or zero.
// handler is the code that will do the work, such as an item's function. It tells one call's paths through the kernel apart.
// Except for work items, equal stacks get equal IDs even within the budget.
INLINE u64 find_cause(void *ctx, u64 arguments, const u32 slot, u64 handler)
{
	u64 task = bpf_get_current_task();
	struct scratch *s = scratch_in(slot);
	// An interrupt is not the doing of the task that it stopped. Go looks at the stack for those that this misses.
	if (!s || !(u32)bpf_get_current_pid_tgid() || softirq_run_by(task) || was_in_interrupt(arguments))
		return 0;

	struct ids ids = current_ids();
	struct interest interest = interest_in_current(ids);
	u64 depth = (interest.cause & CAUSE_DEPTH_MASK) + 1;
	// Work that keeps queueing itself must not blame one process for ever.
	if ((interest.flags & PF_WQ_WORKER && !interest.cause) || depth > MAX_HAND_OVERS)
		return 0;
	if (interest.cause ? !(interest.cause & CAUSE_WANTED) : !interest.in_task)
		return depth;

	u64 now = bpf_ktime_get_ns();
	u64 stack = slot == SLOT_QUEUE && within_budget(now) ? now : hash_stack(s, slot, arguments, ids, now);
	// Go keeps the last stack that was sent under an ID, so the ID covers all that says who is charged.
	// The task's address is not enough for that, because a later task may reuse it.
	u64 who = mix(mix(mix(0, task), bpf_get_current_pid_tgid()), bpf_get_current_cgroup_id());
	u64 hash = mix(mix(mix(who, stack), handler), interest.cause);
	u64 cause = (hash & -(1ULL << CAUSE_ID_SHIFT)) | CAUSE_WANTED | depth;
	u32 index = hash >> (64 - SENT_CAUSE_BITS);
	struct entry *sent = bpf_map_lookup_elem(&sent_causes, &index);
	if (!sent || (sent->key == cause && is_fresh(sent, now)))
		return cause;

	begin_capture(s, ids, RECORD_CAUSE, cause);
	s->sample.cause = interest.cause;
	take_kernel_stack(ctx, s, 0);
	if (!finish_in_kernel_mode(ctx, s, slot)) {
		COUNT_LOST(unsent_causes, 1);
		return 0;
	}
	*sent = (struct entry){ cause, now };
	return cause;
}

INLINE u64 take_cause(void *ctx, u64 arguments, const u32 slot, u64 handler)
{
	u64 cause;
	MARKED(ctx, cause = find_cause(ctx, arguments, slot, handler));
	return cause;
}
