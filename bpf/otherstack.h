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
enum { G_STACK_LO = 0, G_STACK_HI = 1, G_M = 6, G_SCHED_SP = 7, G_SCHED_PC = 8, M_G0 = 0 };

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

// Go's asmcgocall leaves two words on the scheduler's stack: the goroutine, and how far below the top of that one's stack
// its own frame lies. With no goroutine, the second word is the frame's address.
INLINE bool leave_cgo_call(struct scratch *s, long frame_size)
{
	u64 g = user_word(s->walk.sp, 0), frame = user_word(s->walk.sp, 1);
	if (g)
		frame = user_word(g, G_STACK_HI) - frame;
	if (s->walk.sp_is_lower_bound || !go_on_at(s, user_word(frame, 0), frame + frame_size, user_word(frame, -1), 0))
		return false;
	s->walk.left_first_stack = true;
	s->walk.interrupted = false;
	return true;
}

// The bytes in use on a stack of Go's, or zero if sp is not in one.
INLINE u64 go_stack_in_use(const u64 *regs)
{
	const u64 largest = 1 << 30;
	u64 low = user_word(regs[REG_GO_G], G_STACK_LO), size = user_word(regs[REG_GO_G], G_STACK_HI) - low;
	return size <= largest && regs[REG_SP] - low < size ? low + size - regs[REG_SP] : 0;
}

// Follows frame records into the room after the frames so far, and returns how many addresses it put there, pc included.
// arm64's kernel would stop at a record that lies below the one before, as a goroutine's may lie below the scheduler's.
VERIFIED_ONCE int follow_records(u32 slot, u64 pc, u64 fp)
{
	struct scratch *s = scratch_in(slot);
	if (!s)
		return 0;
	u64 first = s->sample.kernel_frames + s->sample.user_frames;
	OPAQUE(first);
	if (first > MAX_FRAMES - MAX_CHAIN_FRAMES)
		return 0;

	struct { u64 fp, pc; } record = { fp, pc };
#pragma clang loop unroll(disable)
	for (int i = 0; i < MAX_CHAIN_FRAMES; i++) {
		s->frames[first + i] = record.pc & settings.address_mask;
		if (bpf_probe_read_user(&record, sizeof record, record.fp))
			return i + 1;
	}
	return MAX_CHAIN_FRAMES;
}
