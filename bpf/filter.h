// Decides which tasks are recorded.
#pragma once
#include "task.h"

// A bit for each PID. Go sets those that were asked for, and follow_fork keeps them up to date.
struct {
	MAP_NUMBER(type, BPF_MAP_TYPE_ARRAY);
	MAP_NUMBER(max_entries, 1);
	MAP_TYPE(key, u32);
	MAP_TYPE(value, u64);
} wanted_pids SEC(".maps");

// A bit for each CPU. Only waits need it: samples come from the wanted CPUs alone.
struct {
	MAP_NUMBER(type, BPF_MAP_TYPE_ARRAY);
	MAP_NUMBER(max_entries, 1);
	MAP_TYPE(key, u32);
	MAP_TYPE(value, u64);
} wanted_cpus SEC(".maps");

struct {
	MAP_NUMBER(type, BPF_MAP_TYPE_CGROUP_ARRAY);
	MAP_NUMBER(max_entries, 1);
	MAP_TYPE(key, u32);
	MAP_TYPE(value, u32);
} wanted_cgroup SEC(".maps");

INLINE u64 *word_of(void *bitmap, u32 bit)
{
	u32 index = bit / 64;
	return bpf_map_lookup_elem(bitmap, &index);
}

INLINE bool has_bit(void *bitmap, u32 bit)
{
	u64 *word = word_of(bitmap, bit);
	return word && *word >> bit % 64 & 1;
}

INLINE bool wants_pid(u32 pid) { return !settings.filter_pids || has_bit(&wanted_pids, pid); }
INLINE bool wants_cpu(u32 cpu) { return !settings.filter_cpus || has_bit(&wanted_cpus, cpu); }

INLINE bool wants_current(struct ids ids)
{
	return wants_pid(ids.pid) && (!settings.filter_cgroup || bpf_current_task_under_cgroup(&wanted_cgroup, 0) == 1);
}

// A new process is wanted exactly when its parent is, which also clears the bit of a reused PID.
SEC("raw_tp/sched_process_fork")
int follow_fork(u64 *args)
{
	struct ids child = task_ids(args[1]);
	if (!child.pid || child.pid != child.tid)
		return 0;

	u32 parent = current_ids().pid;
	bool wanted = wants_pid(parent) || (settings.follow_own_children && parent == settings.own_pid);
	u64 *word = word_of(&wanted_pids, child.pid);
	u64 bit = 1ULL << child.pid % 64;

	// Addition is the only atomic operation that Linux 5.10 has.
	if (word && wanted != !!(*word & bit))
		__sync_fetch_and_add(word, wanted ? bit : -bit);
	return 0;
}
