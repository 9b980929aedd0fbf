// Hashes the running task's user stack, as cheaply as still tells its call paths apart.
#pragma once
#include "capture.h"
#include "table.h"

enum {
	// A CPU may unwind one complete stack in each BUDGET_INTERVAL, and may save up BUDGET_BURST of them.
	BUDGET_INTERVAL = 4 * MILLISECOND,
	BUDGET_BURST = 128,
	// A site that has had one stack so many times running is unwound one time in SPOT_CHECKS, while it stays busy.
	STEADY_AFTER = 256,
	SPOT_CHECKS = 16,
	BUSY_GAP = MILLISECOND,
};

// A thread at one instruction and one depth of its stack.
struct site {
	struct entry entry;
	u64 hash;
	u32 repeats;
	bool varies; // it has had two stacks, so it is always unwound
};

// Each site is at the index that the top bits of its key give.
TABLE(sites, struct site);

struct {
	MAP_NUMBER(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	MAP_NUMBER(max_entries, 1);
	MAP_TYPE(key, u32);
	MAP_TYPE(value, u64);
} budget_due SEC(".maps");

// This is the generic cell rate algorithm.
INLINE bool within_budget(u64 now)
{
	u64 *due = only_entry(&budget_due);
	if (!due || *due > now + BUDGET_BURST * BUDGET_INTERVAL)
		return false;
	*due = (*due > now ? *due : now) + BUDGET_INTERVAL;
	return true;
}

// Stands in for unwinding. It hashes the words near the stack pointer that point into the main program's code,
// which are mostly return addresses. Returns zero if there are none.
VERIFIED_ONCE u64 hash_return_addresses(u32 slot)
{
	enum { PIECES = 8, WORDS = 32 };
	struct scratch *s = scratch_in(slot);
	if (!s || !settings.may_read_user)
		return 0;

	u64 mm = task_user_mm(s->task), start = kernel_u64(mm + layout.mm_start_code), size = kernel_u64(mm + layout.mm_end_code) - start;
	u64 hash = 0, *words = s->frames;
#pragma clang loop unroll(disable)
	for (u64 piece = 0; piece < PIECES; piece++) {
		// A piece past the top of the stack reads as zeros.
		bpf_probe_read_user(words, WORDS * sizeof(u64), s->copy.regs[REG_SP] + piece * WORDS * sizeof(u64));
#pragma clang loop unroll(full)
		for (int i = 0; i < WORDS; i++) {
			// There is no branch here, so that the verifier has one path to follow.
			u64 offset = (words[i] & settings.address_mask) - start, is_code = (s64)((offset - size) & ~offset) >> 63;
			OPAQUE(is_code);
			hash = mix(hash, offset & is_code);
		}
	}
	return hash;
}

INLINE struct site *site_of(u64 key)
{
	u32 index = key >> (64 - SITE_BITS);
	struct site *site = bpf_map_lookup_elem(&sites, &index);
	if (site && site->entry.key != key)
		*site = (struct site){ .entry.key = key };
	return site;
}

// A stack that only Go can unwind, and that shows no return address, counts within the budget as unlike any other.
INLINE u64 hash_stack(struct scratch *s, u32 slot, u64 arguments, struct ids ids, u64 now)
{
	u64 task = bpf_get_current_task();
	// The depth of a kernel thread's stack tells its paths apart. That of a system call is random on many kernels.
	if (!task_user_mm(task))
		return arguments;

	s->task = task;
	s->sample.pid = ids.pid;
	s->sample.kernel_frames = s->sample.user_frames = 0;
	s->stack_hash = 0;
	read_user_regs(s->copy.regs, task, 0);
	u64 start = mix(mix(task_space(task, ids.pid), s->copy.regs[REG_SP]), s->copy.regs[REG_PC]);
	struct site *site = site_of(mix(start, task));
	if (!site)
		return now;
	bool busy = now - site->entry.touched_at < BUSY_GAP;
	site->entry.touched_at = now;
	if (busy && !site->varies && site->repeats >= STEADY_AFTER && bpf_get_prandom_u32() % SPOT_CHECKS)
		return site->hash;

	int goes_on = unwind_user_stack(slot);
	// Python's call paths all look alike on the C stack.
	if (settings.walks_python && walk_python(slot, goes_on))
		s->stack_hash = mix(s->stack_hash, s->python.walk.hash);
	if (goes_on) {
		site->repeats = 0;
		u64 rest = hash_return_addresses(slot);
		return mix(mix(start, s->stack_hash), !rest && within_budget(now) ? now : rest);
	}
	u64 hash = mix(start, s->stack_hash);
	site->varies |= site->hash && site->hash != hash;
	site->hash = hash;
	site->repeats++;
	return hash;
}
