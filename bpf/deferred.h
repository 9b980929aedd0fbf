// Follows work items and io_uring requests from the task that queues them to the worker that runs them.
#pragma once
#include "submitter.h"

INLINE void remember_work(u64 work, u64 cause, bool delayed)
{
	// An item with no cause must not keep that of its last use.
	if (!cause) {
		struct queued *old = find_entry(&queued_work, QUEUED_WORK_BITS, work);
		if (old)
			free_entry(old);
		return;
	}
	struct queued *queued = claim_entry(&queued_work, QUEUED_WORK_BITS, work, bpf_ktime_get_ns(), true);
	if (queued) {
		queued->cause = cause;
		queued->process = bpf_get_current_pid_tgid() >> 32;
		queued->delayed = delayed;
	}
}

// The flusher is woken by a timer, by sync or by whoever comes first, and works for those who dirtied the files.
INLINE bool is_flusher_queue(u64 name)
{
	const u64 writebac = 0x6361626574697277; // the first eight letters of "writeback"
	return kernel_u64(name) == writebac && (u16)kernel_u32(name + 8) == 'k';
}

VERIFIED_ONCE int was_delayed(u64 work)
{
	enum { TIMER_SOFTIRQ = 1 };
	if (softirq_run_by(bpf_get_current_task()) != TIMER_SOFTIRQ + 1)
		return false;
	struct queued *queued = find_entry(&queued_work, QUEUED_WORK_BITS, work);
	if (!queued || !queued->delayed)
		return false;
	queued->delayed = false;
	return true;
}

SEC("raw_tp/workqueue_queue_work")
int queue_work(void *ctx)
{
	u64 arguments = address_of_arguments(ctx), work = argument(arguments, positions.queued_work), cause = 0;

	if (!is_flusher_queue(queue_name_at(argument(arguments, positions.queued_pool_queue)))) {
		if (was_delayed(work))
			return 0;
		cause = take_cause(ctx, arguments, SLOT_QUEUE, kernel_u64(work + layout.work_function));
	}
	remember_work(work, cause, false);
	return 0;
}

// Delayed work is queued by its timer, so its submitter shows only when that timer is started.
SEC("raw_tp/timer_start")
int delay_work(void *ctx)
{
	// Every delayed item's timer has this flag. The few other timers that have it give entries that nothing looks up.
	enum { TIMER_IRQSAFE = 0x200000 };
	u64 arguments = address_of_arguments(ctx), timer = argument(arguments, positions.started_timer);
	if (!(kernel_u32(timer + layout.timer_flags) & TIMER_IRQSAFE))
		return 0;

	u64 work = timer - layout.delayed_work_timer;
	remember_work(work, take_cause(ctx, arguments, SLOT_QUEUE, kernel_u64(work + layout.work_function)), true);
	return 0;
}

// From now on the item may be queued again or freed, so its cause moves to the worker.
SEC("raw_tp/workqueue_execute_start")
int start_work(void *ctx)
{
	u64 task = bpf_get_current_task(), arguments = address_of_arguments(ctx), work = argument(arguments, positions.started_work), cause = 0;
	struct queued *queued = find_entry(&queued_work, QUEUED_WORK_BITS, work);
	// An entry that is still delayed is that of the item's next run.
	if (queued && !queued->delayed) {
		cause = by_way_of(CAUSE_WORKQUEUE, queued->cause);
		free_entry(queued);
	}
	// Bottom-half queues run in a softirq, on top of any task.
	if (!(task_flags(task) & PF_WQ_WORKER) || softirq_run_by(task))
		return 0;

	struct running *running = claim_entry(&running_work, RUNNING_WORK_BITS, task, bpf_ktime_get_ns(), true);
	if (running) {
		running->work = work;
		running->cause = cause;
		running->inode = 0;
	}
	return 0;
}

SEC("raw_tp/io_uring_queue_async_work")
int queue_io(void *ctx)
{
	u64 arguments = address_of_arguments(ctx), work = argument(arguments, positions.queued_request) + layout.request_work;

	remember_work(work, take_cause(ctx, arguments, SLOT_IO, 0), false);
	return 0;
}

// A worker goes from one request of a chain to the next, which is never queued. Its cause is taken as it joins the chain.
SEC("raw_tp/io_uring_link")
int link_io(void *ctx)
{
	u64 arguments = address_of_arguments(ctx), work = argument(arguments, positions.linked_request) + layout.linked_request_work;

	remember_work(work, take_cause(ctx, arguments, SLOT_IO_LINK, 0), false);
	return 0;
}
