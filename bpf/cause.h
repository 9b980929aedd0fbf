// Finds on whose behalf a worker is running. deferred.h and writeback.h fill the tables. docs/causes.md has the method.
//
// A cause is a word whose parts enum cause_bits names. Its ID stands for a stack that Go has been sent.
#pragma once
#include "context.h"
#include "filter.h"
#include "table.h"

// A work item or an io_uring request, from when it is queued until a worker takes it up.
struct queued {
	struct entry entry;
	u64 cause;
	u32 process; // that queued it
	bool delayed; // it waits for its timer
};

// What a kworker is doing.
struct running {
	struct entry entry;
	u64 work, cause;
	u64 inode; // that it is writing back, or zero
};

enum { MAX_DIRTIERS = 8 };

// Who dirtied how many of a file's pages.
struct dirty_file {
	struct entry entry;
	u64 identity; // tells the inode from an earlier one at its address
	struct dirtier {
		u64 cause;
		u32 pages, process;
	} dirtiers[MAX_DIRTIERS];
};

TABLE(queued_work, struct queued);
TABLE(running_work, struct running);
TABLE(dirty_files, struct dirty_file);

INLINE u64 by_way_of(enum cause_kind kind, u64 cause) { return cause ? cause | kind << CAUSE_KIND_SHIFT : 0; }

INLINE u64 dirty_pages(struct dirty_file *file)
{
	u64 pages = 0;
#pragma clang loop unroll(full)
	for (int i = 0; i < MAX_DIRTIERS; i++)
		pages += file->dirtiers[i].pages;
	return pages;
}

// Picks one of a file's dirtiers at random, each in proportion to its pages.
VERIFIED_ONCE u64 draw_dirtier(u64 inode)
{
	struct dirty_file *file = find_entry(&dirty_files, DIRTY_FILE_BITS, inode);
	if (!file)
		return 0;

	u64 page = bpf_get_prandom_u32() * dirty_pages(file) >> 32;
#pragma clang loop unroll(full)
	for (int i = 0; i < MAX_DIRTIERS; i++) {
		if (page < file->dirtiers[i].pages)
			return by_way_of(CAUSE_WRITEBACK, file->dirtiers[i].cause);
		page -= file->dirtiers[i].pages;
	}
	return 0;
}

VERIFIED_ONCE u64 cause_of_kworker(u64 task)
{
	struct running *running = find_entry(&running_work, RUNNING_WORK_BITS, task);
	if (!running || running->work != kernel_u64(worker_of(task) + layout.worker_work))
		return 0;
	return running->inode ? draw_dirtier(running->inode) : running->cause;
}

// No tracepoint fires when an io_uring worker takes a request up, but the worker's own structure points at it.
VERIFIED_ONCE u64 cause_of_io_worker(u64 task)
{
	u64 worker = kernel_u64(task + layout.task_io_worker);
	u64 work = worker ? kernel_u64(worker + layout.io_worker_work) : 0;
	struct queued *queued = work ? find_entry(&queued_work, QUEUED_WORK_BITS, work) : 0;
	return queued && queued->process == kernel_u32(task + layout.task_tgid) ? by_way_of(CAUSE_IO_URING, queued->cause) : 0;
}

// Zero for a task that is no worker, or whose work has no known cause.
INLINE u64 cause_of(u64 task, u32 flags)
{
	if (BEYOND_CPU_TIME(settings.follows_work) && flags & PF_WQ_WORKER)
		return cause_of_kworker(task);
	return BEYOND_CPU_TIME(settings.follows_io_uring) && flags & PF_IO_WORKER ? cause_of_io_worker(task) : 0;
}

// Why the running task is recorded, if it is.
struct interest {
	u64 cause;
	u32 flags;
	bool in_task, wanted;
};

INLINE struct interest interest_in_current(struct ids ids)
{
	u64 task = bpf_get_current_task();
	struct interest interest = { .in_task = wants_current(ids) };

	if (settings.has_layout) {
		interest.flags = task_flags(task);
		interest.cause = cause_of(task, interest.flags);
	}
	interest.wanted = interest.in_task || interest.cause & CAUSE_WANTED;
	return interest;
}

INLINE void note_interest(struct sample *sample, struct interest interest)
{
	sample->cause = interest.cause & CAUSE_WANTED ? interest.cause : 0;
	sample->flags |= interest.in_task ? 0 : SAMPLE_FOR_ITS_CAUSE;
}
