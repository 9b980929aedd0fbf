// Steps of the unwinder that may lead to another stack, which no copy holds.
#pragma once
#include "arch.h"
#include "scratch.h"

// Zero if the word cannot be read.
INLINE u64 user_word(u64 base, long index)
{
	u64 value;
	bpf_probe_read_user(&value, sizeof value, base + index * 8);
	return value;
}

INLINE bool go_on_at(struct scratch *s, u64 pc, u64 sp, u64 fp, u64 lr)
{
	struct walk *walk = &s->walk;
	if (!pc || !sp)
		return false;

	add_user_frame(s, walk->pc);
	walk->left_first_stack |= sp - walk->sp >= SMALL_STACK_COPY;
	walk->pc = pc;
	walk->sp = sp;
	walk->fp = fp;
	walk->lr = lr;
	walk->sp_is_lower_bound = false;
	walk->interrupted = true;
	return true;
}

// The handler may have run on an alternate stack.
INLINE bool leave_signal_frame(struct scratch *s, long context_offset)
{
	u64 context = s->walk.sp + context_offset, sp = user_word(context, CONTEXT_SP);
	if (s->walk.sp_is_lower_bound)
		return false;
	return go_on_at(s, user_word(context, CONTEXT_PC), sp, user_word(context, CONTEXT_FP),
			HAS_LINK_REGISTER ? user_word(context, CONTEXT_FP + 1) : 0);
}

// These have been the same words of runtime.g and runtime.m in every release of Go.
enum { G_M = 6, G_SCHED_SP = 7, G_SCHED_PC = 8, M_G0 = 0 };

// The goroutine that Go's scheduler stack works for, or zero. Returns false if the register does not hold that stack's g.
INLINE bool find_goroutine(struct scratch *s, long curg_offset, u64 *goroutine)
{
	u64 g = s->copy.regs[REG_GO_G], m = user_word(g, G_M);
	*goroutine = user_word(m + curg_offset, 0);
	return m && user_word(m, M_G0) == g;
}

// The runtime saves the link register just before the frame pointer.
INLINE bool enter_goroutine(struct scratch *s, u64 g, long fp_offset)
{
	s->walk.left_first_stack = true;
	return go_on_at(s, user_word(g, G_SCHED_PC), user_word(g, G_SCHED_SP), user_word(g + fp_offset, 0),
			HAS_LINK_REGISTER ? user_word(g + fp_offset, -1) : 0);
}
