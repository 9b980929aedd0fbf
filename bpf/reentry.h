// Keeps what kprof's own programs do out of the events that they trace.
//
// A program calls kernel functions, takes locks and faults, and each of those may be a traced event. So while one runs,
// it leaves a mark on its CPU.
#pragma once
#include "output.h"

INLINE struct mark *mark_of(struct cpu_state *cpu, u64 task)
{
	u64 index = task * 0x9e3779b97f4a7c15 >> (64 - MARK_BITS);
	OPAQUE(index);
	return &cpu->marks[index % (1 << MARK_BITS)];
}

INLINE struct mark mark_cpu(void *ctx)
{
	struct cpu_state *cpu = BEYOND_CPU_TIME(settings.traces_events) ? only_entry(&cpu_states) : 0;
	if (!cpu)
		return (struct mark){};

	u64 task = bpf_get_current_task();
	struct mark *mark = mark_of(cpu, task), outer = *mark;
	*mark = (struct mark){ task, (u64)ctx };
	return outer;
}

// A mark of another task is that of a program which was preempted. It is not put back, since that one may have ended.
INLINE void unmark_cpu(struct mark outer)
{
	struct cpu_state *cpu = BEYOND_CPU_TIME(settings.traces_events) ? only_entry(&cpu_states) : 0;
	if (!cpu)
		return;

	u64 task = bpf_get_current_task();
	*mark_of(cpu, task) = outer.task == task ? outer : (struct mark){};
}

#define MARKED(ctx, statement)                     \
	do {                                       \
		struct mark outer = mark_cpu(ctx); \
		statement;                         \
		unmark_cpu(outer);                 \
	} while (0)

// Where an event came from.
enum origin {
	FROM_KERNEL,
	FROM_KPROF, // one of kprof's programs fired it
	FROM_INTERRUPTION, // it stopped one of kprof's programs, which may hold a ring's lock
};

// A program's context lies on the kernel stack, and an interrupt has a stack of its own.
INLINE enum origin origin_of(void *ctx)
{
	struct cpu_state *cpu = only_entry(&cpu_states);
	if (!cpu)
		return FROM_INTERRUPTION;

	u64 task = bpf_get_current_task();
	struct mark *mark = mark_of(cpu, task);
	if (mark->task != task)
		return cpu->ring_holders ? FROM_INTERRUPTION : FROM_KERNEL;
	return mark->sp - address_of_arguments(ctx) < layout.stack_user_regs ? FROM_KPROF : FROM_INTERRUPTION;
}
