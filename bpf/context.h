// Tells what the kernel is doing on a CPU: which system call, softirq or workqueue.
#pragma once
#include "output.h"
#include "task.h"

// On PREEMPT_RT a softirq can be preempted, so it counts only for the task that runs it.
struct softirq {
	u64 task;
	u32 number; // plus one, and zero between softirqs
};

struct {
	MAP_NUMBER(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	MAP_NUMBER(max_entries, 1);
	MAP_TYPE(key, u32);
	MAP_NUMBER(value_size, sizeof(struct softirq));
} softirqs SEC(".maps");

// Tail calls hide most softirqs' functions, so the stack cannot tell which one runs.
SEC("raw_tp/softirq_entry")
int enter_softirq(u64 *args)
{
	struct softirq *softirq = only_entry(&softirqs);
	if (softirq) {
		softirq->task = bpf_get_current_task();
		softirq->number = (u32)args[0] + 1;
	}
	return 0;
}

SEC("raw_tp/softirq_exit")
int leave_softirq(void *ctx)
{
	struct softirq *softirq = only_entry(&softirqs);
	if (softirq)
		softirq->number = 0;
	return 0;
}

INLINE u32 softirq_run_by(u64 task)
{
	struct softirq *softirq = only_entry(&softirqs);
	return softirq && softirq->task == task ? softirq->number : 0;
}

// The struct worker of a task that has PF_WQ_WORKER.
INLINE u64 worker_of(u64 task) { return kernel_u64(kernel_u64(task + layout.task_kthread) + layout.kthread_data); }

// Where the name of a struct pool_workqueue's queue is.
INLINE u64 queue_name_at(u64 pool_queue) { return kernel_u64(pool_queue + layout.pool_queue_queue) + layout.queue_name; }

// Fills in what a sample says of its task beside the IDs and its own name.
INLINE void describe_task(struct sample *sample, u64 task)
{
	if (!settings.has_layout)
		return;

	u32 flags = task_flags(task);
	sample->flags |= flags & PF_KTHREAD ? SAMPLE_KTHREAD : 0;
	if (flags & PF_WQ_WORKER && settings.knows_workers) {
		u64 pool_queue = kernel_u64(worker_of(task) + layout.worker_pool_queue);
		if (pool_queue)
			bpf_probe_read_kernel_str(sample->owner, sizeof sample->owner, queue_name_at(pool_queue));
	} else if (sample->pid != sample->tid) {
		bpf_probe_read_kernel(sample->owner, sizeof sample->comm, kernel_u64(task + layout.task_leader) + layout.task_comm);
	}
}

INLINE bool in_32_bit_call(u64 task)
{
	enum { TS_COMPAT = 2, TIF_32BIT = 1 << 22 };
	return kernel_u32(task + layout.task_status) & (HAS_LINK_REGISTER ? TIF_32BIT : TS_COMPAT);
}

// Takes the system call's number from the registers saved at an address. An interrupt or a fault leaves -1 there.
// 32-bit calls are numbered otherwise, and are left out.
INLINE void note_system_call(struct sample *sample, u64 task, const u64 *regs, u64 saved_at)
{
	if (!in_user_mode(regs) || !regs[REG_PC] || in_32_bit_mode(regs) || in_32_bit_call(task))
		return;

	u32 number = kernel_u32(saved_at + layout.regs_syscall);
	sample->syscall = number < 0xffff ? number + 1 : 0;
}
