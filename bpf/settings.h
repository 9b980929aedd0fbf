// What Go tells the programs of the recording and of the running kernel. bpf2go generates the Go twins of these types.
#pragma once
#include "types.h"

// Where the running kernel keeps things. Go reads the offsets from BTF; with no BTF they are zero.
struct layout {
	u32 task_state, task_stack, task_flags, task_on_cpu, task_cpu, task_mm, task_tid, task_tgid;
	u32 task_leader, task_pid, task_start_time, task_exec_id, task_comm, task_cgroups, task_tls;
	u32 task_signal, signal_live;
	u32 task_cred, cred_user;
	u32 task_load_bit; // of sched_contributes_to_load, counted in bits
	u32 task_preempt_count; // on arm64
	u32 task_status; // the word that tells a 32-bit system call
	u32 regs_syscall;
	u32 mm_start_code, mm_end_code, mm_start_stack;
	u32 pid_level, pid_numbers, pid_namespace_inode;
	u32 css_set_cgroup, cgroup_node, node_id;
	u32 module_name;
	u32 task_parent, mm_program, file_dentry, dentry_name; // for Python; mm_program is zero if any is missing
	u32 stack_user_regs; // from the base of the kernel stack, where bpf_task_pt_regs is missing

	// For kworkers
	u32 task_kthread, kthread_data, worker_work, worker_pool_queue, pool_queue_queue, queue_name, work_function;
	u32 delayed_work_timer, timer_flags;
	// For writeback. folio_order is zero where every folio is one page.
	u32 mapping_host, mapping_operations, mapping_pages, mapping_size, node_marks, inode_number, inode_generation, inode_mapping, control_to_write;
	u32 folio_order, page_head_bit;
	// For io_uring
	u32 task_io_worker, io_worker_work, request_work, linked_request_work;
	// For allocations and locks
	u32 page_head, slab_cache, cache_name, cache_size, cache_object_size, cache_left_pad, cache_users, mm_lock;
};

// A range of the kernel's linear map of memory, and where its struct pages lie. Its size is zero if that is unknown.
struct slab_map {
	u64 start, size;
	u64 first_page, page_struct_size;
	u64 cache_of_caches;
};

// How one event is sampled.
struct event_setting {
	u64 period; // zero to hold the budget
	u64 budget; // samples a second on each CPU
	u64 function; // the address of the one that is traced, or zero
	bool is_paced;
};

// For each system call's number, the index of its event plus one, or zero.
struct syscall_events {
	u8 entries[MAX_SYSCALLS], exits[MAX_SYSCALLS];
};

// Which of its tracepoint's arguments each thing is. Go reads that from BTF too.
struct positions {
	u32 queued_work, queued_pool_queue, started_work, started_timer, queued_request, linked_request, woken_task;
	u32 dirtied_page, dirtied_mapping, written_inode, writeback_control, pages_to_write;
};

struct settings {
	u64 pid_namespace_dev, pid_namespace_inode; // zero in the initial namespace
	u64 address_mask; // the bits of a user code address that are not a signature
	u64 secret; // random, so that no process can choose names whose digests collide
	u64 clock_period; // zero if no clock is sampled
	u32 own_pid;
	u32 ring_size, cpus_per_ring;
	u32 block_bits; // how many bits of a hash pick a block's first place
	u32 page_shift;
	u32 lock_event;
	u32 user_count, users[MAX_USERS]; // with none, every user is wanted
	bool clock_skips_user, clock_skips_kernel;
	bool traces_events, traces_locks, follows_holders, holders_wake;
	bool only_lock_waits; // waits off the CPU are followed only for the locks that fire no tracepoint
	bool has_layout, has_task_pt_regs, has_sched_exit, has_prev_state;
	bool samples_in_nmi, knows_workers, follows_work, follows_io_uring;
	bool may_read_user, walks_python, unwind_in_kernel;
	bool keep_idle, filter_pids, filter_threads, filter_cgroup, filter_cpus, follow_own_children;
};

// Go sets these before loading, so the verifier drops the branches that a kernel could not run.
const volatile struct layout layout;
const volatile struct positions positions;
const volatile struct settings settings;
const volatile struct slab_map slab_map;
const volatile struct event_setting event_settings[MAX_EVENTS];
const volatile struct syscall_events syscall_events;

// clock.c serves only recordings of CPU time alone. There the compiler drops such branches, and they cost no time to load.
#ifdef ONLY_CPU_TIME
#define BEYOND_CPU_TIME(setting) false
#else
#define BEYOND_CPU_TIME(setting) (setting)
#endif
