// Tables keyed by a kernel address, for things whose end no tracepoint reports.
//
// Each is a set-associative cache in an array. It takes no lock, so it is safe under any of the kernel's,
// and what is never removed is in time the oldest of its set.
#pragma once
#include "output.h"

// Writeback, the longest of the usual delays, comes within this many nanoseconds.
#define STILL_IN_USE (60 * 1000000000ULL)

// Every entry begins with this.
struct entry {
	u64 key; // zero in a free entry
	u64 touched_at;
};

#define TABLE(name, entry_type)                       \
	struct {                                      \
		MAP_NUMBER(type, BPF_MAP_TYPE_ARRAY); \
		MAP_NUMBER(max_entries, 1);           \
		MAP_TYPE(key, u32);                   \
		MAP_NUMBER(value_size, sizeof(entry_type)); \
	} name SEC(".maps")

INLINE u64 mix(u64 hash, u64 value) { return ((hash << 23 | hash >> 41) ^ value) * 0x9e3779b97f4a7c15; }

// Returns the entry for a key, or null. The table must have 2^bits + TABLE_WAYS entries, since probing does not wrap around.
INLINE void *find_entry(void *table, const u32 bits, u64 key)
{
	u32 first = mix(0, key) >> (64 - bits);

#pragma clang loop unroll(full)
	for (u32 way = 0; way < TABLE_WAYS; way++) {
		u32 index = first + way;
		struct entry *entry = bpf_map_lookup_elem(table, &index);
		if (!entry || entry->key == key)
			return entry;
	}
	return 0;
}

INLINE void count_eviction(const bool is_cause)
{
	if (is_cause)
		COUNT_LOST(evicted_causes, 1);
	else
		COUNT_LOST(waits, 1);
}

// Returns the entry of a key. If there is none it takes a free one or else the oldest, whose other fields are then stale.
INLINE void *claim_entry(void *table, const u32 bits, u64 key, u64 now, const bool is_cause)
{
	u32 first = mix(0, key) >> (64 - bits), chosen = first;
	u64 oldest = -1ULL >> 1;

#pragma clang loop unroll(full)
	for (u32 way = 0; way < TABLE_WAYS; way++) {
		u32 index = first + way;
		struct entry *entry = bpf_map_lookup_elem(table, &index);
		if (!entry)
			return 0;
		if (entry->key == key) {
			entry->touched_at = now;
			return entry;
		}
		// There is no branch here, so that the verifier has one path to follow.
		u64 older = (s64)(entry->touched_at - oldest) >> 63;
		OPAQUE(older);
		chosen = (index & older) | (chosen & ~older);
		oldest = (entry->touched_at & older) | (oldest & ~older);
	}

	struct entry *entry = bpf_map_lookup_elem(table, &chosen);
	if (!entry)
		return 0;
	if (entry->key && now - entry->touched_at < STILL_IN_USE)
		count_eviction(is_cause);
	*entry = (struct entry){ key, now };
	return entry;
}

INLINE void free_entry(void *entry) { *(struct entry *)entry = (struct entry){}; }
