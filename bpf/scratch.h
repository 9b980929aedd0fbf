// Room to build a sample in, since a BPF program's own stack has only 512 bytes.
#pragma once
#include "pythontypes.h"

enum {
	PAGE_SIZE = 4096,
	MAX_CHAIN_FRAMES = 127,
	MAX_FRAMES = MAX_KERNEL_FRAMES + MAX_USER_FRAMES + MAX_CHAIN_FRAMES,
	MAX_BEFORE_BYTES = sizeof(struct sample) + MAX_FRAMES * sizeof(u64) + sizeof(struct stack_copy),
	SMALL_STACK_COPY = 16 * 1024,
};

// Programs that can interrupt each other on a CPU use different slots.
enum scratch_slot { SLOT_SAMPLE, SLOT_SHARED, SLOT_SWITCH = SLOT_SHARED + SHARED_SLOTS, SLOT_SWEEP, SLOT_QUEUE, SLOT_DIRTY, SLOT_IO, SLOT_IO_LINK, SLOT_WAKER };

// How far the unwinder has come.
struct walk {
	u64 pc, sp, fp, lr;
	u64 checked_guard;
	u64 window_base, window_size; // the part of the stack that is in scratch.room
	bool sp_is_lower_bound;
	bool interrupted; // pc is where the code was stopped, and no return address
	bool left_first_stack;
};

struct scratch {
	u64 task, mm;
	u64 stack_hash; // of the user frames, for whoever has zeroed it
	struct walk walk;
	struct stack_copy copy;
	struct sample sample;
	u64 frames[MAX_FRAMES];
	// Python's frames are sent before any stack bytes are copied.
	union {
		u8 room[sizeof(struct stack_copy) + SMALL_STACK_COPY + PAGE_SIZE];
		struct python_room python;
	};
};

struct {
	MAP_NUMBER(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	MAP_NUMBER(max_entries, 1);
	MAP_TYPE(key, u32);
	MAP_NUMBER(value_size, sizeof(struct scratch));
} scratches SEC(".maps");

INLINE struct scratch *scratch_in(u32 slot) { return bpf_map_lookup_elem(&scratches, &slot); }

INLINE u64 frame_count(struct scratch *s)
{
	u64 count = s->sample.kernel_frames + s->sample.user_frames + s->sample.chain_frames;
	OPAQUE(count);
	return count < MAX_FRAMES ? count : MAX_FRAMES;
}

INLINE void add_user_frame(struct scratch *s, u64 pc)
{
	u64 next = s->sample.kernel_frames + s->sample.user_frames;
	OPAQUE(next);
	if (next < MAX_FRAMES) {
		s->frames[next] = pc;
		s->python.words[s->sample.user_frames % MAX_USER_FRAMES] = s->walk.sp;
		s->sample.user_frames++;
		s->stack_hash = (s->stack_hash ^ pc) * 0x9e3779b97f4a7c15 + (s->stack_hash >> 32);
	}
}
