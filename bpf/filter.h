// Decides which tasks are recorded.
#pragma once
#include "task.h"

struct pid_page {
	u8 states[PIDS_PER_PAGE];
};

// An enum pid_state for each PID and TID. Go sets those that were asked for, and follow_fork and follow_exit keep them true.
struct {
	MAP_NUMBER(type, BPF_MAP_TYPE_ARRAY);
	MAP_NUMBER(max_entries, 1);
	MAP_TYPE(key, u32);
	MAP_TYPE(value, struct pid_page);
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

INLINE u8 *state_of_pid(u32 pid)
{
	u32 index = pid / PIDS_PER_PAGE;
	struct pid_page *page = bpf_map_lookup_elem(&wanted_pids, &index);
	return page ? &page->states[pid % PIDS_PER_PAGE] : 0;
}

INLINE bool wants_process(u32 pid, u64 task)
{
	if (!settings.filter_pids)
		return true;
	u8 *state = state_of_pid(pid);
	return state && (*state == PID_WANTED || (*state == PID_EXITED && task_flags(task) & PF_EXITING));
}

// This and wants_user are functions of their own, so that they add nothing to their callers' stacks.
VERIFIED_ONCE int wants_thread(u32 tid, u64 task)
{
	u8 *state = state_of_pid(tid);
	return state && (*state == THREAD_WANTED || (*state == THREAD_EXITED && task_flags(task) & PF_EXITING));
}

// The effective user is read from real_cred, since overlayfs and io_uring borrow other credentials during a call.
VERIFIED_ONCE int wants_user(u64 task)
{
	u32 user = kernel_u32(kernel_u64(task + layout.task_cred) + layout.cred_user);

	for (u32 i = 0; i < MAX_USERS && i < settings.user_count; i++) {
		if (settings.users[i] == user)
			return true;
	}
	return false;
}

// The idle task, and any task outside kprof's PID namespace, has PID 0 and belongs to no user.
INLINE bool wants_task(struct ids ids, u64 task)
{
	if (settings.user_count && !(ids.pid && wants_user(task)))
		return false;
	return wants_process(ids.pid, task) || (settings.filter_threads && wants_thread(ids.tid, task));
}

INLINE bool wants_cpu(u32 cpu)
{
	if (!settings.filter_cpus)
		return true;
	u32 index = cpu / 64;
	u64 *word = bpf_map_lookup_elem(&wanted_cpus, &index);
	return word && *word >> cpu % 64 & 1;
}

INLINE bool wants_current(struct ids ids)
{
	return wants_task(ids, bpf_get_current_task()) &&
	       (!settings.filter_cgroup || bpf_current_task_under_cgroup(&wanted_cgroup, 0) == 1);
}

// A new process is wanted exactly when its parent is, whoever had its PID before. What a chosen thread starts is not.
INLINE int inherit(u64 *args)
{
	struct ids child = task_ids(args[1]);
	u8 *state = state_of_pid(child.tid);
	if (!child.tid || !state)
		return 0;

	u32 parent = current_ids().pid;
	bool inherits = wants_process(parent, bpf_get_current_task()) || (settings.follow_own_children && parent == settings.own_pid);
	*state = inherits && child.pid == child.tid ? PID_WANTED : PID_UNWANTED;
	return 0;
}

SEC("raw_tp/sched_process_fork")
int follow_fork(u64 *args) { return inherit(args); }

// A preemptible kernel skips a program that a preempted task on the same CPU is still inside. That task is inside only one of the two.
SEC("raw_tp/sched_process_fork")
int follow_fork_again(u64 *args) { return inherit(args); }

// Giving a PID up when its last thread exits keeps out the children of a stranger whose fork both of those missed.
SEC("raw_tp/sched_process_exit")
int follow_exit(void *ctx)
{
	struct ids ids = current_ids();
	u8 *state = state_of_pid(ids.pid), *thread = state_of_pid(ids.tid);

	// A thread that calls exec takes over the TID of the first thread, with no fork.
	if (thread && *thread == THREAD_WANTED)
		*thread = THREAD_EXITED;
	if (state && *state == PID_WANTED && !kernel_u32(kernel_u64(bpf_get_current_task() + layout.task_signal) + layout.signal_live))
		*state = PID_EXITED;
	return 0;
}
