// Follows a file's dirty pages from the tasks that dirty them to the kworker that writes them back.
#pragma once
#include "submitter.h"

// One write dirties many pages, so a task's stack is taken once in this many nanoseconds for each file.
enum { SAME_WRITE = 100 * 1000 };

struct last_write {
	u64 task, inode, at, cause;
};

struct {
	MAP_NUMBER(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	MAP_NUMBER(max_entries, 1);
	MAP_TYPE(key, u32);
	MAP_NUMBER(value_size, sizeof(struct last_write));
} last_writes SEC(".maps");

INLINE u64 identity_of(u64 inode)
{
	return inode ^ kernel_u64(inode + layout.inode_number) ^ (u64)kernel_u32(inode + layout.inode_generation) << 32;
}

// The top node of a file's pages marks each child that has a dirty one. A file of one page has no node.
INLINE bool has_dirty_node(u64 mapping)
{
	u64 head = kernel_u64(mapping + layout.mapping_pages);
	return (head & 3) == 2 && kernel_u64(head - 2 + layout.node_marks);
}

INLINE u32 pages_in(u64 folio)
{
	bool is_large = layout.folio_order && kernel_u64(folio) >> layout.page_head_bit & 1;
	return is_large ? 1 << (kernel_u32(folio + layout.folio_order) & 15) : 1;
}

// Picks the entry of this cause, or else a free one, or else the smallest of the same process, or else the smallest of all.
// One process takes only a few, so that the next finds some free. Sharing the smallest lets each large cause keep an entry
// to itself, as in the unbiased Space-Saving algorithm.
INLINE struct dirtier *entry_for(struct dirty_file *file, u64 cause, u32 process)
{
	enum { MOST_FOR_A_PROCESS = 3 };
	u32 chosen = 0, held = 0;
	u64 lowest = -1ULL >> 1;
#pragma clang loop unroll(full)
	for (int i = 0; i < MAX_DIRTIERS; i++) {
		struct dirtier *dirtier = &file->dirtiers[i];
		if (dirtier->pages ? dirtier->cause == cause : held < MOST_FOR_A_PROCESS)
			return dirtier;
		// There is no branch here, so that the verifier has one path to follow.
		u64 same = (s64)((u64)(dirtier->process ^ process) - 1) >> 63;
		OPAQUE(same);
		u64 rank = dirtier->pages | (~same & 1ULL << 32), lower = (s64)(rank - lowest) >> 63;
		OPAQUE(lower);
		chosen = (i & lower) | (chosen & ~lower);
		lowest = (rank & lower) | (lowest & ~lower);
		held -= same;
	}
	OPAQUE(chosen);
	return &file->dirtiers[chosen % MAX_DIRTIERS];
}

// The caller holds the lock of the file's pages, so one CPU at a time changes its entry.
VERIFIED_ONCE int add_dirtier(u64 inode, u64 mapping, u64 cause, u32 pages, u64 now)
{
	struct dirty_file *file = claim_entry(&dirty_files, DIRTY_FILE_BITS, inode, now, true);
	if (!file)
		return 0;
	u64 identity = identity_of(inode);
	bool was_dirty = has_dirty_node(mapping);
	if (file->identity != identity || !was_dirty) {
		__builtin_memset(file->dirtiers, 0, sizeof file->dirtiers);
		file->identity = identity;
		// Pages that were dirtied unseen have no cause. There may be as many as are in memory.
		file->dirtiers[0].pages = was_dirty ? kernel_u64(mapping + layout.mapping_size) : 0;
	}

	u32 process = bpf_get_current_pid_tgid() >> 32;
	struct dirtier *dirtier = entry_for(file, cause, process);
	dirtier->pages += pages;
	// Causes that share an entry each hold it with the chance of their share, as in reservoir sampling.
	if (dirtier->cause == cause || bpf_get_prandom_u32() % dirtier->pages < pages) {
		dirtier->cause = cause;
		dirtier->process = process;
	}
	return 0;
}

INLINE int note_dirtying(void *ctx)
{
	u64 arguments = address_of_arguments(ctx), mapping = argument(arguments, positions.dirtied_mapping);
	u64 inode = mapping ? kernel_u64(mapping + layout.mapping_host) : 0;
	u64 task = bpf_get_current_task(), now = bpf_ktime_get_ns();
	struct last_write *last = only_entry(&last_writes);
	if (!inode || !last)
		return 0;

	if (last->task != task || last->inode != inode || now - last->at > SAME_WRITE) {
		u64 cause = take_cause(ctx, arguments, SLOT_DIRTY, kernel_u64(mapping + layout.mapping_operations));
		*last = (struct last_write){ task, inode, now, cause };
	}
	add_dirtier(inode, mapping, last->cause, pages_in(argument(arguments, positions.dirtied_page)), now);
	return 0;
}

SEC("raw_tp/writeback_dirty_folio")
int dirty_folio(void *ctx) { return note_dirtying(ctx); }

// This is the tracepoint's name before Linux 5.16.
SEC("raw_tp/writeback_dirty_page")
int dirty_page(void *ctx) { return note_dirtying(ctx); }

INLINE void forget_file(struct dirty_file *file)
{
	file->identity = 0;
	free_entry(file);
}

// These tracepoints also fire in a task that syncs a file itself, which is then charged as for any of its calls.
INLINE struct running *flusher(void)
{
	u64 task = bpf_get_current_task();
	return task_flags(task) & PF_WQ_WORKER ? find_entry(&running_work, RUNNING_WORK_BITS, task) : 0;
}

SEC("raw_tp/writeback_single_inode_start")
int start_writeback(void *ctx)
{
	struct running *running = flusher();
	if (!running)
		return 0;

	u64 inode = argument(address_of_arguments(ctx), positions.written_inode);
	struct dirty_file *file = find_entry(&dirty_files, DIRTY_FILE_BITS, inode);
	if (file && file->identity != identity_of(inode))
		forget_file(file);
	running->inode = inode;
	return 0;
}

// What has been written no longer counts, so that a file which is never clean follows those who write to it now.
INLINE void discount(struct dirty_file *file, u64 written)
{
	u64 pages = dirty_pages(file), left = written < pages ? pages - written : 0;
#pragma clang loop unroll(full)
	for (int i = 0; i < MAX_DIRTIERS; i++)
		file->dirtiers[i].pages = (file->dirtiers[i].pages * (left + 1) + pages) / (pages + 1);
}

SEC("raw_tp/writeback_single_inode")
int end_writeback(void *ctx)
{
	struct running *running = flusher();
	if (!running || !running->inode)
		return 0;

	// Up to the next file, the flusher tidies up after this one and sends off its requests.
	u64 inode = running->inode, arguments = address_of_arguments(ctx);
	running->cause = draw_dirtier(inode);
	running->inode = 0;
	struct dirty_file *file = find_entry(&dirty_files, DIRTY_FILE_BITS, inode);
	if (!file)
		return 0;
	if (has_dirty_node(kernel_u64(inode + layout.inode_mapping)))
		discount(file, argument(arguments, positions.pages_to_write) - kernel_u64(argument(arguments, positions.writeback_control) + layout.control_to_write));
	else
		forget_file(file);
	return 0;
}
