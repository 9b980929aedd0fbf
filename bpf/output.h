// The ring buffers that carry records to Go, and the count of what did not fit.
#pragma once
#include "settings.h"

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

enum { MARK_BITS = 7 };

// A task that is inside one of kprof's programs, and how deep its stack was as it entered.
struct mark {
	u64 task, sp;
};

struct cpu_state {
	struct mark marks[1 << MARK_BITS]; // by a hash of the task, so that one which is preempted keeps its own
	u64 woke_reader_at, holder_due;
	u64 hurried_at, hurry_due;
	u64 repaid_at; // when the time that samples of events have taken will be within its share again
	u32 ring_holders; // how many programs are inside a call that takes a ring's lock
	u32 slot_users[SHARED_SLOTS];
};

struct {
	MAP_NUMBER(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	MAP_NUMBER(max_entries, 1);
	MAP_TYPE(key, u32);
	MAP_NUMBER(value_size, sizeof(struct cpu_state));
} cpu_states SEC(".maps");

// Go reads on a timer, and is woken early only when the ring starts to fill.
// A wake-up is an interrupt, which may be a traced event itself, so one must not follow right after another.
VERIFIED_ONCE u64 wakeup_flag(u64 used)
{
	struct cpu_state *cpu = used > settings.ring_size / 8 ? only_entry(&cpu_states) : 0;
	u64 now = cpu ? bpf_ktime_get_ns() : 0;
	if (!cpu || now - cpu->woke_reader_at < MILLISECOND / 2)
		return BPF_RB_NO_WAKEUP;
	cpu->woke_reader_at = now;
	return BPF_RB_FORCE_WAKEUP;
}

// A ring's lock keeps interrupts out, but not NMIs, nor the tracepoints and probes that taking it fires.
// A program that waited for the lock there would wait for its own CPU, so each of those asks first.
INLINE bool ring_is_held_here(void)
{
	volatile struct cpu_state *cpu = only_entry(&cpu_states);
	return !cpu || cpu->ring_holders;
}

INLINE void count_ring_holder(int change)
{
	struct cpu_state *cpu = BEYOND_CPU_TIME(settings.samples_in_nmi || settings.traces_events) ? only_entry(&cpu_states) : 0;
	if (cpu)
		__sync_fetch_and_add(&cpu->ring_holders, change);
}

// Every write to a ring goes through send or reserve, which hold the guard.
INLINE bool send(void *record, u64 size)
{
	void *ring = own_ring();
	if (!ring)
		return false;

	u64 flag = wakeup_flag(ring_used(ring));
	count_ring_holder(1);
	long failed = bpf_ringbuf_output(ring, record, size, flag);
	count_ring_holder(-1);
	return !failed;
}

INLINE void *reserve(void *ring, const u64 size)
{
	count_ring_holder(1);
	void *record = bpf_ringbuf_reserve(ring, size, 0);
	count_ring_holder(-1);
	return record;
}
