// Samples tracepoints, system calls, function calls and perf counters.
#pragma once
#include "capture.h"
#include "cause.h"
#include "pacer.h"
#include "reentry.h"

// The programs of all events share a few slots, of which a CPU uses a second only under preemption or in an NMI.
VERIFIED_ONCE int claim_slot(void)
{
	struct cpu_state *cpu = only_entry(&cpu_states);
	if (!cpu)
		return 0;
#pragma clang loop unroll(full)
	for (int i = 0; i < SHARED_SLOTS; i++) {
		__sync_fetch_and_add(&cpu->slot_users[i], 1);
		if (*(volatile u32 *)&cpu->slot_users[i] == 1)
			return SLOT_SHARED + i;
		__sync_fetch_and_add(&cpu->slot_users[i], -1);
	}
	return 0;
}

INLINE void release_slot(u32 slot)
{
	struct cpu_state *cpu = only_entry(&cpu_states);
	u64 index = slot - SLOT_SHARED;
	OPAQUE(index);
	if (cpu && index < SHARED_SLOTS)
		__sync_fetch_and_add(&cpu->slot_users[index], -1);
}

// Returns a shared slot's scratch with a sample begun in it, or null. end_event must follow.
INLINE struct scratch *begin_event(u32 slot, u32 event, enum record_kind kind, u64 weight, struct ids ids, struct interest interest)
{
	struct scratch *s = slot ? scratch_in(slot) : 0;
	if (!s)
		return 0;

	begin_capture(s, ids, kind, weight);
	note_interest(&s->sample, interest);
	s->sample.event = event;
	return s;
}

// Takes the stacks at a tracepoint or a function's entry, sends the sample, and gives the slot back.
INLINE bool end_event(void *ctx, struct scratch *s, u32 slot)
{
	bool sent = false;
	if (s) {
		take_kernel_stack(ctx, s, 0);
		sent = finish_in_kernel_mode(ctx, s, slot);
		spend_time(s->sample.time);
	}
	release_slot(slot);
	return sent;
}

// kprof's own process is left out, but for the interrupts that happen to stop it.
INLINE struct interest interest_in_event(void *ctx, struct ids ids)
{
	struct interest interest = interest_in_current(ids);
	if (!wants_cpu(bpf_get_smp_processor_id()) || (ids.pid == settings.own_pid && !was_in_interrupt(address_of_arguments(ctx))))
		interest.wanted = false;
	return interest;
}

// What is to become of an event that is due.
struct verdict {
	struct ids ids;
	struct interest interest;
	u64 weight; // zero if it is not to be sampled
};

INLINE struct verdict judge(void *ctx, enum origin origin, u32 event, u32 stratum, u64 size)
{
	struct verdict verdict = {};
	if (origin != FROM_KPROF) {
		verdict.ids = current_ids();
		verdict.interest = interest_in_event(ctx, verdict.ids);
	}
	u64 weight = weigh(event, stratum, size, verdict.interest.wanted);
	if (verdict.interest.wanted && origin == FROM_INTERRUPTION)
		COUNT_LOST(nested_events, 1);
	else if (verdict.interest.wanted)
		verdict.weight = weight;
	return verdict;
}

// Counts one firing of an event, and samples it if it is due. describe may add to the sample, which is s->sample.
#define TRACE(ctx, event, stratum, size, describe)                                                                                  \
	do {                                                                                                                        \
		struct pacer *pacer = pacer_of(event);                                                                              \
		if (!pacer || !is_due(event, pacer, stratum, size))                                                                 \
			break;                                                                                                      \
		enum origin origin = origin_of(ctx);                                                                                \
		struct mark outer = mark_cpu(ctx);                                                                                  \
		struct verdict verdict = judge(ctx, origin, event, stratum, size);                                                  \
		if (verdict.weight) {                                                                                               \
			u32 slot = claim_slot();                                                                                    \
			struct scratch *s = begin_event(slot, event, RECORD_EVENT, verdict.weight, verdict.ids, verdict.interest); \
			if (s)                                                                                                      \
				describe;                                                                                           \
			if (!end_event(ctx, s, slot))                                                                               \
				COUNT_LOST(events, 1);                                                                              \
		}                                                                                                                   \
		unmark_cpu(outer);                                                                                                  \
	} while (0)

INLINE u32 stratum_by_thread(void) { return stratum_by_address(bpf_get_current_task()); }

SEC("raw_tp")
int trace_point(void *ctx)
{
	u32 event = own_event(), stratum = stratum_by_thread();
	TRACE(ctx, event, stratum, 1, (void)0);
	return 0;
}

// One tracepoint serves all system calls. As in perf, 32-bit calls do not count.
INLINE int trace_system_call(void *ctx, const volatile u8 *events, u64 number)
{
	OPAQUE(number);
	u32 event = number < MAX_SYSCALLS ? events[number] : 0;
	if (!event-- || in_32_bit_call(bpf_get_current_task()))
		return 0;

	u32 stratum = stratum_by_thread();
	TRACE(ctx, event, stratum, 1, (void)0);
	return 0;
}

SEC("raw_tp/sys_enter")
int enter_system_call(u64 *args) { return trace_system_call(args, syscall_events.entries, args[1]); }

SEC("raw_tp/sys_exit")
int leave_system_call(u64 *args) { return trace_system_call(args, syscall_events.exits, kernel_u32(args[0] + layout.regs_syscall)); }

// At a function's entry its frame is not set up yet, so a kernel that unwinds by frame pointer misses its caller.
// The trampoline keeps the arguments in its own frame. Above them lie a return into the function, and then the function's own.
VERIFIED_ONCE u64 caller_above(u64 arguments, u64 function)
{
	enum { SEARCHED_WORDS = 20, FENTRY_SITE = 16 };
#pragma clang loop unroll(disable)
	for (u64 at = 0; at < SEARCHED_WORDS * sizeof(u64); at += sizeof(u64)) {
		if (kernel_u64(arguments + at) - function - 1 < FENTRY_SITE)
			return kernel_u64(arguments + at + sizeof(u64));
	}
	return 0;
}

// arm64's trampoline pushes a frame record for the caller itself.
SEC("fentry")
int enter_function(void *ctx)
{
	u32 event = own_event(), stratum = stratum_by_thread();
	TRACE(ctx, event, stratum, 1, s->sample.detail.address = HAS_LINK_REGISTER ? 0 : caller_above(address_of_arguments(ctx), setting_of(event)->function));
	return 0;
}

SEC("kprobe")
int probe_function(u64 *regs)
{
	u32 event = own_event(), stratum = stratum_by_thread();
	TRACE(regs, event, stratum, 1, s->sample.detail.address = HAS_LINK_REGISTER ? regs[REG_LR] : kernel_u64(regs[REG_SP]));
	return 0;
}
