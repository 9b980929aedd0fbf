// Unwinds a user stack with the rules that Go has installed, for as long as there are any.
// It must find the frames that internal/unwind finds.
#pragma once
#include "arch.h"
#include "otherstack.h"
#include "scratch.h"

// A hash table in an array, because the kernel makes an array's lookup a few instructions and not a call.
struct {
	MAP_NUMBER(type, BPF_MAP_TYPE_ARRAY);
	MAP_NUMBER(max_entries, 1);
	MAP_TYPE(key, u32);
	MAP_TYPE(value, struct block);
} blocks SEC(".maps");

INLINE bool is_block(const volatile struct block *block, u64 space, u64 address)
{
	return !((block->space ^ space) | (block->address ^ address));
}

INLINE struct block *find_block(u64 space, u64 address)
{
	u32 first = (space ^ address) * 0x9e3779b97f4a7c15 >> (64 - settings.block_bits);

#pragma clang loop unroll(full)
	for (u32 way = 0; way < BLOCK_WAYS; way++) {
		u32 place = first + way;
		struct block *block = bpf_map_lookup_elem(&blocks, &place);
		if (!block || is_block(block, space, address))
			return block;
	}
	return 0;
}

enum { STACK_WINDOW = 1024 };

// Reading user memory costs far more by the call than by the byte, so it is read ahead, up to the page's end.
VERIFIED_ONCE int move_window(u32 slot, u64 address)
{
	struct scratch *s = scratch_in(slot);
	u64 size = PAGE_SIZE - address % PAGE_SIZE;
	if (!s)
		return false;

	OPAQUE(size);
	size = size < STACK_WINDOW ? size : STACK_WINDOW;
	s->walk.window_base = address;
	s->walk.window_size = size;
	return !bpf_probe_read_user(s->room, size, address);
}

// The address is a multiple of 8.
INLINE bool read_stack(struct scratch *s, u32 slot, u64 address, u64 *value)
{
	if (address - s->walk.window_base >= s->walk.window_size && !move_window(slot, address))
		return false;
	*value = *(u64 *)&s->room[(address - s->walk.window_base) & (STACK_WINDOW - 8)];
	return true;
}

enum step { STEP_TAKEN, STEP_END, STEP_MISS };

// A forked child may not have the guard's page in its page table. Go checks such samples afterwards.
INLINE bool guard_holds(struct walk *walk, struct block *block)
{
	u64 value;

	if (!block->guard_address || block->guard_address == walk->checked_guard)
		return true;
	walk->checked_guard = block->guard_address;
	return bpf_probe_read_user(&value, sizeof value, block->guard_address) || value == block->guard_value;
}

// Records the frame at walk.pc and moves to its caller. A miss changes nothing.
VERIFIED_ONCE int unwind_frame(u32 slot)
{
	struct scratch *s = scratch_in(slot);
	if (!s)
		return STEP_MISS;
	struct walk *walk = &s->walk;
	bool leaf = !s->sample.user_frames || walk->interrupted;

	// A return address may lie just past the end of the function that made the call.
	u64 at = walk->pc - !leaf;
	u64 address = at & -(u64)BLOCK_SIZE;
	struct block *block = find_block(s->sample.space, address);
	if (!block || !guard_holds(walk, block))
		return STEP_MISS;

	struct rule rule = block->rules[block->rule_at[at % BLOCK_SIZE] % BLOCK_RULES];
	// Go may have given the place to another block meanwhile.
	asm volatile("" ::: "memory");
	if (!is_block(block, s->sample.space, address))
		return STEP_MISS;
	u32 kind = rule.kind_and_offset & RULE_KIND_MASK;
	long offset = rule.kind_and_offset & ~RULE_KIND_MASK;
	if (kind == RULE_UNKNOWN)
		return STEP_MISS;
	if (kind == RULE_SIGNAL)
		return leave_signal_frame(s, offset) ? STEP_TAKEN : STEP_MISS;
	if (HAS_LINK_REGISTER && kind == RULE_CGO_CALL)
		return leave_cgo_call(s, offset) ? STEP_TAKEN : STEP_MISS;
	if (kind == RULE_GOROUTINE) {
		u64 goroutine;
		if (!find_goroutine(s, offset, &goroutine))
			return STEP_MISS;
		if (goroutine)
			return enter_goroutine(s, goroutine, rule.fp_offset) ? STEP_TAKEN : STEP_MISS;
		// The goroutine has been preempted, and the scheduler runs in its place.
		kind = RULE_END;
	}
	if (kind == RULE_END) {
		add_user_frame(s, walk->pc);
		return STEP_END;
	}

	u64 cfa = (kind == RULE_SP ? walk->sp : walk->fp) + offset;
	if (HAS_LINK_REGISTER && kind == RULE_SP && walk->sp_is_lower_bound) {
		if (!rule.fp_offset)
			return STEP_MISS;
		cfa = walk->fp - rule.fp_offset;
	}
	// A caller below its callee is on another stack, or is junk. Only a frame record is trusted that far.
	if (cfa % 8 || (cfa < walk->sp && kind != RULE_FRAME_RECORD) || (cfa == walk->sp && !leaf))
		return STEP_MISS;

	u64 caller_fp = walk->fp, caller_pc = walk->lr;
	if (rule.fp_offset && !read_stack(s, slot, cfa + rule.fp_offset, &caller_fp))
		return STEP_MISS;
	if (rule.pc_offset ? !read_stack(s, slot, cfa + rule.pc_offset, &caller_pc) : !leaf)
		return STEP_MISS;

	add_user_frame(s, walk->pc);
	walk->pc = caller_pc & settings.address_mask;
	walk->left_first_stack |= cfa < walk->sp;
	walk->interrupted = false;
	walk->sp = cfa;
	walk->fp = caller_fp;
	// An arm64 frame record may lie anywhere in its frame, unless the rule says where.
	walk->sp_is_lower_bound = HAS_LINK_REGISTER && kind == RULE_FRAME_RECORD && offset == 16;
	return STEP_TAKEN;
}

enum { FRAMES_PER_ROUND = 32 };

// Two short loops are verified much faster than one long one.
VERIFIED_ONCE int unwind_round(u32 slot)
{
	int step = STEP_TAKEN;
#pragma clang loop unroll(disable)
	for (int i = 0; i < FRAMES_PER_ROUND && step == STEP_TAKEN; i++)
		step = unwind_frame(slot);
	return step;
}

VERIFIED_ONCE int unwind_stack(u32 slot)
{
	int step = STEP_TAKEN;
#pragma clang loop unroll(disable)
	for (int i = 0; i < MAX_USER_FRAMES / FRAMES_PER_ROUND && step == STEP_TAKEN; i++)
		step = unwind_round(slot);
	return step;
}
