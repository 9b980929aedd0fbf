// Takes the stacks of the running task and sends them.
#pragma once
#include "context.h"
#include "python.h"
#include "stackcopy.h"
#include "unwind.h"

// An error is a negative size, and counts as no frames.
INLINE u64 frames_in(long bytes) { return (bytes & ~(bytes >> 63)) / sizeof(u64); }

INLINE void begin_capture(struct scratch *s, struct ids ids, enum record_kind kind, u64 value)
{
	s->task = bpf_get_current_task();
	s->sample = (struct sample){
		.time = bpf_ktime_get_ns(),
		.kind = kind,
		.value = value,
		.cgroup = bpf_get_current_cgroup_id(),
		.pid = ids.pid,
		.tid = ids.tid,
		.cpu = bpf_get_smp_processor_id(),
	};
	bpf_get_current_comm(s->sample.comm, sizeof s->sample.comm);
	s->sample.softirq = softirq_run_by(s->task);
	describe_task(&s->sample, s->task);
}

INLINE bool send_frames(struct scratch *s)
{
	return send(&s->sample, sizeof s->sample + frame_count(s) * sizeof(u64));
}

// Kernel threads that work for a process borrow its memory, but have no user registers.
INLINE bool has_user_stack(struct scratch *s)
{
	return in_user_mode(s->copy.regs) && s->copy.regs[REG_PC];
}

// Unwinds from s->copy.regs. Returns true if Go has to go on, from the registers that it leaves there.
VERIFIED_ONCE int unwind_user_stack(u32 slot)
{
	struct scratch *s = scratch_in(slot);
	if (!s || !s->sample.pid || !has_user_stack(s))
		return false;
	u64 *regs = s->copy.regs;

	if (in_32_bit_mode(regs)) {
		s->sample.user_stack = USER_32_BIT;
		add_user_frame(s, regs[REG_PC]);
		return false;
	}
	if (!settings.unwind_in_kernel)
		return true;

	s->sample.space = task_space(s->task, s->sample.pid);
	s->walk = (struct walk){ regs[REG_PC], regs[REG_SP], regs[REG_FP], regs[REG_LR] };
	int step = unwind_stack(slot);
	if (step != STEP_MISS) {
		s->sample.user_stack = step == STEP_END ? USER_COMPLETE : USER_TOO_DEEP;
		return false;
	}

	// Go can follow more kinds of rule when it has all the registers, so it starts over if that is cheap.
	u64 cheap = s->walk.interrupted ? MEDIUM_STACK_COPY : SMALL_STACK_COPY / 2;
	if (s->walk.sp - regs[REG_SP] < cheap && !s->walk.left_first_stack) {
		s->sample.user_frames = 0;
	} else {
		regs[REG_PC] = s->walk.pc;
		regs[REG_SP] = s->walk.sp;
		regs[REG_FP] = s->walk.fp;
		regs[REG_LR] = s->walk.sp_is_lower_bound;
	}
	return true;
}

// Has the kernel follow the frame pointer, into the room after the frames so far. Returns how many it found.
INLINE u64 follow_frame_pointer(void *ctx, struct scratch *s)
{
	u64 first = s->sample.kernel_frames + s->sample.user_frames;
	OPAQUE(first);
	if (first > MAX_FRAMES - MAX_CHAIN_FRAMES)
		return 0;
	return frames_in(bpf_get_stack(ctx, &s->frames[first], MAX_CHAIN_FRAMES * sizeof(u64), BPF_F_USER_STACK));
}

INLINE void take_frame_pointers(void *ctx, struct scratch *s)
{
	if (s->sample.pid && (s->sample.user_frames = follow_frame_pointer(ctx, s)))
		s->sample.user_stack = USER_FRAME_POINTERS;
}

// How much to copy of a stack that a runtime keeps on its heap.
INLINE u64 heap_stack_copy(struct scratch *s)
{
	u64 in_use = go_stack_in_use(s->copy.regs);
	if (!in_use)
		return SMALL_STACK_COPY;
	// A chain of frame pointers makes up for a shorter copy, unless it was itself cut short.
	if (s->sample.chain_frames < MAX_CHAIN_FRAMES)
		return PAGE_SIZE;
	return in_use < MAX_STACK_COPY - RED_ZONE ? in_use + RED_ZONE : MAX_STACK_COPY;
}

// Returns true if the frames are not enough, and s->copy says which bytes must go with them.
INLINE bool take_user_stack(void *ctx, struct scratch *s, u32 slot)
{
	u64 pc = s->copy.regs[REG_PC], fp = s->copy.regs[REG_FP];
	int goes_on = unwind_user_stack(slot);
	if (settings.walks_python)
		send_python_stack(slot, goes_on);
	if (!goes_on)
		return false;

	s->copy.base = s->copy.regs[REG_SP] - RED_ZONE;
	s->copy.size = stack_in_use(s, s->copy.base);
	// Go's runtime moves between stacks, and only its frame pointers lead from one to the next.
	s->sample.chain_frames = HAS_LINK_REGISTER ? follow_records(slot, pc, fp) : follow_frame_pointer(ctx, s);
	s->copy.size = s->copy.size ?: heap_stack_copy(s);
	return true;
}

// regs are those of the code that a tick stopped, or null at a tracepoint.
INLINE void take_kernel_stack(void *ctx, struct scratch *s, const u64 *regs)
{
	s->sample.kernel_frames = frames_in(bpf_get_stack(ctx, s->frames, MAX_KERNEL_FRAMES * sizeof(u64), 0));
	if (s->sample.kernel_frames)
		return;

	// The kernel gives no frames from the moment that a tick stops a KVM guest until KVM has passed it on.
	if (settings.has_layout && task_flags(s->task) & PF_VCPU && !(regs && was_in_interrupt(regs[REG_SP]))) {
		s->sample.flags |= SAMPLE_GUEST;
		return;
	}
	s->sample.flags |= SAMPLE_LEAF_ONLY;
	if (regs) {
		s->frames[0] = regs[REG_PC];
		s->sample.kernel_frames = 1;
	}
}

// Reads the user registers of a task that is in the kernel. Returns false if it runs no program.
INLINE bool find_user_context(struct scratch *s)
{
	if (s->sample.flags & SAMPLE_KTHREAD)
		return false;
	note_system_call(&s->sample, s->task, s->copy.regs, read_user_regs(s->copy.regs, s->task, 0));
	s->mm = task_user_mm(s->task);
	return s->mm;
}

// Adds the user stack and sends the sample. In user mode, the registers must be in s->copy.
// Each step is called only once, since the verifier's time grows with every inlined copy.
INLINE bool finish_capture(void *ctx, struct scratch *s, u32 slot, bool in_kernel)
{
	if (!in_kernel && settings.has_layout)
		s->mm = kernel_u64(s->task + layout.task_mm);
	if (!in_kernel || !settings.has_layout || find_user_context(s)) {
		if (!settings.may_read_user || (in_kernel && !settings.has_layout))
			take_frame_pointers(ctx, s);
		else if (take_user_stack(ctx, s, slot))
			return send_with_stack(slot);
	}
	return send_frames(s);
}

// Finishes a sample whose kernel stack has been taken.
INLINE bool finish_in_kernel_mode(void *ctx, struct scratch *s, u32 slot) { return finish_capture(ctx, s, slot, true); }

INLINE bool is_idle_task(void) { return !(u32)bpf_get_current_pid_tgid(); }

// Most of the idle task's samples are of the idling itself. Go looks at the stacks of the rest.
INLINE bool is_mere_idling(struct bpf_perf_event_data *ctx)
{
	return is_idle_task() && !settings.keep_idle && settings.has_layout && !was_in_interrupt(ctx->regs[REG_SP]);
}

// Finishes a sample from the registers of the code that a perf event's overflow stopped.
INLINE bool finish_at_overflow(struct bpf_perf_event_data *ctx, struct scratch *s, u32 slot)
{
	// The context can be read only word by word, at offsets known when loading.
#pragma clang loop unroll(full)
	for (int i = 0; i < REG_COUNT; i++)
		s->copy.regs[i] = ((volatile u64 *)ctx->regs)[i];

	bool in_kernel = !in_user_mode(s->copy.regs);
	if (in_kernel) {
		take_kernel_stack(ctx, s, s->copy.regs);
		if (HAS_LINK_REGISTER)
			s->sample.detail.address = s->copy.regs[REG_LR];
	}
	return finish_capture(ctx, s, slot, in_kernel);
}
