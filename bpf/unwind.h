// Unwinds a user stack with the rules that Go has taught, for as long as there are any.
// It must find the frames that internal/unwind finds.
#pragma once
#include "arch.h"
#include "scratch.h"

struct {
	MAP_NUMBER(type, BPF_MAP_TYPE_HASH);
	MAP_NUMBER(max_entries, 1);
	MAP_TYPE(key, struct block_key);
	MAP_TYPE(value, struct block);
} blocks SEC(".maps");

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
	bool leaf = !s->sample.user_frames;

	// A return address may lie just past the end of the function that made the call.
	u64 at = walk->pc - !leaf;
	struct block_key key = { s->sample.space, at & -(u64)BLOCK_SIZE };
	struct block *block = bpf_map_lookup_elem(&blocks, &key);
	if (!block || !guard_holds(walk, block))
		return STEP_MISS;

	struct rule rule = block->rules[block->rule_at[at % BLOCK_SIZE] % BLOCK_RULES];
	u32 kind = rule.kind_and_offset & RULE_KIND_MASK;
	long offset = rule.kind_and_offset & ~RULE_KIND_MASK;
	if (kind == RULE_UNKNOWN)
		return STEP_MISS;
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

	struct {
		u64 fp, pc;
	} caller = { walk->fp, walk->lr };
	if (rule.fp_offset && rule.pc_offset == rule.fp_offset + 8) {
		if (bpf_probe_read_user(&caller, sizeof caller, cfa + rule.fp_offset))
			return STEP_MISS;
	} else {
		if (rule.pc_offset ? bpf_probe_read_user(&caller.pc, 8, cfa + rule.pc_offset) : !leaf)
			return STEP_MISS;
		if (rule.fp_offset && bpf_probe_read_user(&caller.fp, 8, cfa + rule.fp_offset))
			return STEP_MISS;
	}

	add_user_frame(s, walk->pc);
	walk->pc = caller.pc & settings.address_mask;
	walk->sp = cfa;
	walk->fp = caller.fp;
	// An arm64 frame record may lie anywhere in its frame.
	walk->sp_is_lower_bound = HAS_LINK_REGISTER && kind == RULE_FRAME_RECORD;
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
