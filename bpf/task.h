// Reads what kprof needs from a struct task_struct.
#pragma once
#include "arch.h"
#include "settings.h"

enum { MAX_PID_LEVELS = 33, SIZEOF_UPID = 16 };

enum { PF_VCPU = 0x1, PF_EXITING = 0x4, PF_IO_WORKER = 0x10, PF_WQ_WORKER = 0x20, PF_KTHREAD = 0x200000 };

struct ids {
	u32 pid, tid;
};

// A struct pid has a number in each namespace from the first down to the task's own.
VERIFIED_ONCE int number_in_own_namespace(u64 pid)
{
	u32 deepest = kernel_u32(pid + layout.pid_level);

	for (u32 level = 1; level < MAX_PID_LEVELS && level <= deepest; level++) {
		u64 upid = pid + layout.pid_numbers + level * SIZEOF_UPID;
		if (kernel_u32(kernel_u64(upid + 8) + layout.pid_namespace_inode) == settings.pid_namespace_inode)
			return kernel_u32(upid);
	}
	return 0;
}

INLINE struct ids task_ids(u64 task)
{
	if (!settings.pid_namespace_inode)
		return (struct ids){ kernel_u32(task + layout.task_tgid), kernel_u32(task + layout.task_tid) };

	u64 leader = kernel_u64(task + layout.task_leader);
	return (struct ids){
		number_in_own_namespace(kernel_u64(leader + layout.task_pid)),
		number_in_own_namespace(kernel_u64(task + layout.task_pid)),
	};
}

INLINE struct ids current_ids(void)
{
	if (!settings.pid_namespace_inode) {
		u64 both = bpf_get_current_pid_tgid();
		return (struct ids){ both >> 32, both };
	}
	if (settings.has_layout)
		return task_ids(bpf_get_current_task());

	// This helper gives zeros for a task in a namespace below kprof's.
	struct bpf_pidns_info info;
	bpf_get_ns_current_pid_tgid(settings.pid_namespace_dev, settings.pid_namespace_inode, &info, sizeof info);
	return (struct ids){ info.tgid, info.pid };
}

INLINE u32 task_flags(u64 task) { return kernel_u32(task + layout.task_flags); }

// Tells whether the code that this sample stopped, whose stack pointer is given, was handling an interrupt or a softirq.
INLINE bool was_in_interrupt(u64 sp)
{
	enum { SERVING_SOFTIRQ = 0x100 };
	u64 task = bpf_get_current_task();

	// Interrupts and softirqs run on a stack of their own, except that older arm64 kernels run softirqs on the task's.
	if (sp - kernel_u64(task + layout.task_stack) > layout.stack_user_regs)
		return true;
	return layout.task_preempt_count && kernel_u32(task + layout.task_preempt_count) & SERVING_SOFTIRQ;
}

// Zero for a kernel thread, late in exit, and in exec while the registers are still the old program's.
INLINE u64 task_user_mm(u64 task)
{
	u64 mm = kernel_u64(task + layout.task_mm);
	return mm && kernel_u64(mm + layout.mm_end_code) ? mm : 0;
}

// The same for all threads of a process, and new after fork and exec, even where the PID is reused.
INLINE u64 task_space(u64 task, u32 pid)
{
	u64 started = kernel_u64(kernel_u64(task + layout.task_leader) + layout.task_start_time);
	return started + kernel_u64(task + layout.task_exec_id) * 0x9e3779b97f4a7c15 + pid * 0xc2b2ae3d27d4eb4f;
}

INLINE u64 task_cgroup_id(u64 task)
{
	u64 cgroup = kernel_u64(kernel_u64(task + layout.task_cgroups) + layout.css_set_cgroup);
	return kernel_u64(kernel_u64(cgroup + layout.cgroup_node) + layout.node_id);
}

// Reads the registers that the task had when it entered the kernel, and returns where they are saved.
// typed_task may be null for the current one.
INLINE u64 read_user_regs(u64 *regs, u64 task, void *typed_task)
{
	u64 saved;

	if (settings.has_task_pt_regs)
		saved = bpf_task_pt_regs(typed_task ?: bpf_get_current_task_btf());
	else
		saved = kernel_u64(task + layout.task_stack) + layout.stack_user_regs;
	bpf_probe_read_kernel(regs, REG_COUNT * sizeof(u64), saved);
	return saved;
}
