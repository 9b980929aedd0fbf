// Sends a sample with the part of its user stack that Go has to unwind.
#pragma once
#include "arch.h"
#include "output.h"
#include "scratch.h"

enum {
	RED_ZONE = 128, // an epilogue's rules still point at registers that it has popped
	MEDIUM_STACK_COPY = 64 * 1024,
	MAX_STACK_SIZE = 64 * 1024 * 1024,
};

// The C libraries put a thread's control block above its stack. On x86-64 it starts with its own address.
INLINE u64 thread_stack_top(u64 task)
{
	u64 block = kernel_u64(task + layout.task_tls), self = block;

	if (!HAS_LINK_REGISTER)
		bpf_probe_read_user(&self, sizeof self, block);
	return self == block ? block : 0;
}

// The bytes in use above base, or zero if that is unknown, as for a stack that a runtime keeps on its heap.
INLINE u64 stack_in_use(struct scratch *s, u64 base)
{
	if (!settings.has_layout)
		return 0;

	u64 size = kernel_u64(s->mm + layout.mm_start_stack) - base;
	if (size > MAX_STACK_SIZE)
		size = thread_stack_top(s->task) - base;
	if (size > MAX_STACK_SIZE)
		return 0;
	// A stack may be too large for one huge frame, above which there are only a few more.
	s->copy.top_base = size > MAX_STACK_COPY ? (base + size - STACK_TOP_COPY + PAGE_SIZE - 1) & -(u64)PAGE_SIZE : 0;
	return size < MAX_STACK_COPY ? size : MAX_STACK_COPY;
}

// A page that was never touched cannot be read, and reads as zeros; the pages after it still count.
INLINE void copy_pages(u8 *to, struct stack_copy *copy, const u64 capacity)
{
	u64 done = 0;

#pragma clang loop unroll(disable)
	for (u64 page = 0; page <= capacity / PAGE_SIZE; page++) {
		u64 from = copy->base + done, left = copy->size - done, size = PAGE_SIZE - from % PAGE_SIZE;
		// Without a branch, so that the verifier has one path to follow: size = min(size, left).
		u64 over = (long)(left - size) >> 63;
		OPAQUE(over);
		size = ((size & ~over) | (left & over)) - 1;
		OPAQUE(size);
		OPAQUE(done);
		if (size >= PAGE_SIZE || done > capacity)
			return;
		bpf_probe_read_user(to + done, size + 1, from);
		done = (from | (PAGE_SIZE - 1)) + 1 - copy->base;
		if (done >= copy->size)
			return;
	}
}

// The address is that of a page.
INLINE void copy_top(u8 *to, u64 from)
{
#pragma clang loop unroll(full)
	for (u64 done = 0; done < STACK_TOP_COPY; done += PAGE_SIZE)
		bpf_probe_read_user(to + done, PAGE_SIZE, from + done);
}

// Puts the registers behind the frames, and returns the size of the record up to its stack bytes.
INLINE u64 append_registers(struct scratch *s)
{
	u64 frames = frame_count(s);

	bpf_probe_read_kernel(&s->frames[frames], sizeof s->copy, (u64)&s->copy);
	return sizeof s->sample + frames * sizeof(u64) + sizeof s->copy;
}

INLINE bool send_small_copy(u32 slot)
{
	struct scratch *s = scratch_in(slot);
	if (!s)
		return false;

	u64 before = append_registers(s);
	copy_pages((u8 *)&s->sample + before, &s->copy, SMALL_STACK_COPY);
	u64 size = s->copy.size;
	OPAQUE(size);
	return size <= SMALL_STACK_COPY && send(&s->sample, before + size);
}

// A large stack goes straight into the ring, where room can be reserved only in fixed sizes.
INLINE bool send_reserved_copy(u32 slot, const u64 capacity)
{
	struct scratch *s = scratch_in(slot);
	void *ring = own_ring();
	if (!s || !ring)
		return false;

	u8 *record = reserve(ring, MAX_BEFORE_BYTES + capacity + PAGE_SIZE);
	if (!record)
		return false;
	u64 before = append_registers(s);
	bpf_probe_read_kernel(record, before, (u64)&s->sample);
	copy_pages(record + before, &s->copy, capacity);
	if (capacity == MAX_STACK_COPY && s->copy.size == MAX_STACK_COPY && s->copy.top_base)
		copy_top(record + before + MAX_STACK_COPY - STACK_TOP_COPY, s->copy.top_base);
	bpf_ringbuf_submit(record, wakeup_flag(ring_used(ring)));
	return true;
}

VERIFIED_ONCE int send_small(u32 slot) { return send_small_copy(slot); }
VERIFIED_ONCE int send_medium(u32 slot) { return send_reserved_copy(slot, MEDIUM_STACK_COPY); }
VERIFIED_ONCE int send_large(u32 slot) { return send_reserved_copy(slot, MAX_STACK_COPY); }

// As the ring fills, stacks get shorter before any sample is lost.
INLINE u64 affordable_copy(u64 used)
{
	if (used < settings.ring_size / 2)
		return MAX_STACK_COPY;
	if (used < settings.ring_size / 4 * 3)
		return SMALL_STACK_COPY;
	return used < settings.ring_size / 8 * 7 ? PAGE_SIZE : 0;
}

VERIFIED_ONCE int send_with_stack(u32 slot)
{
	struct scratch *s = scratch_in(slot);
	void *ring = own_ring();
	if (!s || !ring)
		return false;

	s->sample.user_stack = USER_COPIED;
	u64 affordable = affordable_copy(ring_used(ring));
	if (s->copy.size > affordable) {
		s->copy.size = affordable;
		s->sample.user_stack = USER_SHORT_COPY;
	}

	if (s->copy.size <= SMALL_STACK_COPY)
		return send_small(slot);
	return s->copy.size <= MEDIUM_STACK_COPY ? send_medium(slot) : send_large(slot);
}
