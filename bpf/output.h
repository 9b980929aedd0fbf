// The ring buffers that carry records to Go, and the count of what did not fit.
#pragma once
#include "types.h"

struct ring {
	MAP_NUMBER(type, BPF_MAP_TYPE_RINGBUF);
	MAP_NUMBER(max_entries, 4096);
};

// A ring has one lock, so each group of CPUs gets its own.
struct {
	MAP_NUMBER(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	MAP_NUMBER(max_entries, 1);
	MAP_TYPE(key, u32);
	struct ring *values[];
} rings SEC(".maps");

struct {
	MAP_NUMBER(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	MAP_NUMBER(max_entries, 1);
	MAP_TYPE(key, u32);
	MAP_TYPE(value, struct losses);
} lost SEC(".maps");

INLINE void *only_entry(void *map)
{
	u32 zero = 0;
	return bpf_map_lookup_elem(map, &zero);
}

#define COUNT_LOST(what, amount)                           \
	do {                                               \
		struct losses *losses = only_entry(&lost); \
		if (losses)                                \
			losses->what += (amount);          \
	} while (0)

INLINE void *own_ring(void)
{
	u32 index = bpf_get_smp_processor_id() / settings.cpus_per_ring;
	return bpf_map_lookup_elem(&rings, &index);
}

INLINE u64 ring_used(void *ring) { return bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA); }

// Go reads on a timer, and is woken early only when the ring starts to fill.
INLINE u64 wakeup_flag(u64 used) { return used > settings.ring_size / 8 ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP; }

// How many programs on this CPU are inside a call that takes a ring's lock.
struct {
	MAP_NUMBER(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	MAP_NUMBER(max_entries, 1);
	MAP_TYPE(key, u32);
	MAP_TYPE(value, u32);
} ring_holders SEC(".maps");

// The lock keeps interrupts out, but not NMIs. A program that waited for it in an NMI would wait for its own CPU.
INLINE bool ring_is_held_here(void)
{
	if (!settings.samples_in_nmi)
		return false;
	volatile u32 *holders = only_entry(&ring_holders);
	return !holders || *holders;
}

INLINE void count_ring_holder(int change)
{
	volatile u32 *holders = settings.samples_in_nmi ? only_entry(&ring_holders) : 0;
	if (holders)
		*holders += change;
}

// Every write to a ring goes through send or reserve, which hold the guard.
INLINE bool send(void *record, u64 size)
{
	void *ring = own_ring();
	if (!ring || ring_is_held_here())
		return false;

	count_ring_holder(1);
	long failed = bpf_ringbuf_output(ring, record, size, wakeup_flag(ring_used(ring)));
	count_ring_holder(-1);
	return !failed;
}

INLINE void *reserve(void *ring, const u64 size)
{
	if (ring_is_held_here())
		return 0;

	count_ring_holder(1);
	void *record = bpf_ringbuf_reserve(ring, size, 0);
	count_ring_holder(-1);
	return record;
}
