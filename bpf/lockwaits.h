// The waits for locks that are going on. locks.h fills these tables.
#pragma once
#include "table.h"

// The flags of the contention_begin tracepoint.
enum { LOCK_SPIN = 1, LOCK_WRITE = 4, LOCK_RT = 8, LOCK_MUTEX = 32 };

// Going to sleep, and waking up to take a lock, both take less time on the CPU than this.
enum { SHORTEST_SPIN = MILLISECOND / 50 };

enum { SPIN_BITS = 4 };

struct lock_wait {
	struct entry entry; // its key is the thread for a lock that sleeps, and the lock for one that spins
	u64 lock, since;
	u64 phase_since, spun, slept_at; // some waiters spin and sleep by turns
	u64 sp;
	u64 free_before; // its lock's free_time when it began
	u32 flags;
	u32 weight; // zero unless it is sampled whatever its length
	bool wanted, for_its_cause;
	bool is_counted; // among its lock's waiters
	bool is_watcher; // it has asked for the lock's holders
	bool is_off_cpu, was_off_cpu; // kept only for a waiter that spins in the queue
};

TABLE(lock_waits, struct lock_wait);

// An interrupt can wait for one spinlock while the code that it stopped waits for another.
struct spins {
	struct lock_wait waits[1 << SPIN_BITS];
};

struct {
	MAP_NUMBER(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	MAP_NUMBER(max_entries, 1);
	MAP_TYPE(key, u32);
	MAP_NUMBER(value_size, sizeof(struct spins));
} cpu_spins SEC(".maps");

INLINE struct lock_wait *spin_on(u64 lock)
{
	struct spins *spins = only_entry(&cpu_spins);
	if (!spins)
		return 0;

	u64 index = mix(0, lock) >> (64 - SPIN_BITS);
	OPAQUE(index);
	return &spins->waits[index % (1 << SPIN_BITS)];
}

INLINE struct lock_wait *lock_wait_of(u32 thread) { return thread ? find_entry(&lock_waits, LOCK_WAIT_BITS, thread) : 0; }

// An rwsem's writer and an rt-mutex's waiter may spin while they are in the queue. No tracepoint says when,
// so their time on a CPU is taken for spinning.
INLINE bool spins_in_queue(struct lock_wait *wait) { return wait->flags == LOCK_WRITE || wait->flags == LOCK_RT; }

INLINE void end_phase(struct lock_wait *wait, u64 now)
{
	u64 length = now - wait->phase_since;
	if (wait->flags & LOCK_SPIN || (spins_in_queue(wait) && !wait->is_off_cpu && (!wait->was_off_cpu || length > SHORTEST_SPIN)))
		wait->spun += length;
	wait->phase_since = now;
}

VERIFIED_ONCE int note_switch_in_lock_wait(u32 thread, u64 now, u32 leaves_cpu)
{
	struct lock_wait *wait = lock_wait_of(thread);
	if (wait && spins_in_queue(wait)) {
		wait->was_off_cpu = true;
		if (leaves_cpu)
			end_phase(wait, now);
		wait->phase_since = now;
		wait->is_off_cpu = leaves_cpu;
	}
	return 0;
}

// Tells whether a tracepoint has reported the wait that a thread is in. Go reads the others from their stacks.
VERIFIED_ONCE int sleeps_on_traced_lock(u32 thread) { return settings.traces_locks && lock_wait_of(thread); }

VERIFIED_ONCE int spins_on_traced_lock(void)
{
	struct spins *spins = settings.traces_locks ? only_entry(&cpu_spins) : 0;
	if (!spins)
		return false;

	u64 locks = 0;
#pragma clang loop unroll(full)
	for (int i = 0; i < 1 << SPIN_BITS; i++)
		locks |= spins->waits[i].entry.key;
	return locks || sleeps_on_traced_lock(bpf_get_current_pid_tgid());
}
