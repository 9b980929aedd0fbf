// Walks the running thread's Python frames. They are on the heap, so a copy of its stack would not hold them.
// internal/runtimes/python does the same for a thread that is not running, and the two must agree.
#pragma once
#include "pythonthread.h"
#include "task.h"

// Go adds each process in which it has seen an interpreter.
struct {
	MAP_NUMBER(type, BPF_MAP_TYPE_HASH);
	MAP_NUMBER(max_entries, 1);
	MAP_TYPE(key, u32);
	MAP_TYPE(value, struct python_process);
} python_processes SEC(".maps");

enum python_step { PYTHON_TAKEN, PYTHON_END, PYTHON_TORN };

INLINE bool add_python_frame(struct python_room *room, u64 id, u32 position)
{
	u64 at = room->stack.stack_pointers + 3 * room->stack.frames;
	OPAQUE(at);
	if (room->stack.frames >= MAX_PYTHON_FRAMES || at > MAX_USER_FRAMES + 3 * (MAX_PYTHON_FRAMES - 1))
		return false;
	u32 *words = &room->words[at];
	words[0] = id;
	words[1] = id >> 32;
	words[2] = position;
	room->stack.frames++;
	room->walk.hash = digest(room->walk.hash ^ id, position);
	return true;
}

// In 3.11 each call of the interpreter has a _PyCFrame on the C stack. Its frames end where those of the one before begin.
INLINE void find_outer_call(struct python_walk *w)
{
	w->outer_call = user_u64(w->call + w->layout.call_previous);
	w->outer_frame = user_u64(w->outer_call + w->layout.call_frame);
}

// Returns the offset in its bytecode of the instruction of the frame in walk.bytes, given that frame's position field.
INLINE u32 instruction_offset(struct python_walk *w, u64 position, u32 copy)
{
	if (w->layout.minor <= 10)
		return (u32)position << (w->layout.minor == 10);
	if (!copy)
		return position - w->code - w->layout.code_size;
	// A free-threaded build gives threads their own copies of the bytecode, in an array that begins with its length.
	return position - user_u64(FIELD(u64, w->code_bytes, w->layout.code_copies) + 8 + 8 * (u64)copy);
}

// Records walk.frame and moves to its caller.
VERIFIED_ONCE int python_frame(u32 slot)
{
	enum { OWNED_BY_C_STACK = 3, TAG_BITS = 3 };
	struct scratch *s = scratch_in(slot);
	if (!s)
		return PYTHON_TORN;
	struct python_walk *w = &s->python.walk;
	u64 frame = w->frame;
	if (!frame)
		return PYTHON_END;
	if (!read_structure(w->bytes, w->layout.frame_read, frame))
		return PYTHON_TORN;

	w->frame = FIELD(u64, w->bytes, w->layout.frame_previous);
	if (w->layout.frame_owner && FIELD(u8, w->bytes, w->layout.frame_owner) >= OWNED_BY_C_STACK)
		return add_python_frame(&s->python, 0, frame) ? PYTHON_TAKEN : PYTHON_TORN;

	u64 code = FIELD(u64, w->bytes, w->layout.frame_code) & ~(u64)TAG_BITS, position = FIELD(u64, w->bytes, w->layout.frame_position);
	u32 copy = w->layout.frame_copy ? FIELD(u32, w->bytes, w->layout.frame_copy) : 0;
	if (!code || (code != w->code && !identify_code(slot, code)) || !add_python_frame(&s->python, w->id, instruction_offset(w, position, copy)))
		return PYTHON_TORN;

	if (w->layout.minor == 11 && w->frame == w->outer_frame) {
		if (!add_python_frame(&s->python, 0, w->call))
			return PYTHON_TORN;
		w->call = w->outer_call;
		find_outer_call(w);
	}
	return PYTHON_TAKEN;
}

enum { PYTHON_ROUND = 32 };

VERIFIED_ONCE int python_round(u32 slot)
{
	int step = PYTHON_TAKEN;
#pragma clang loop unroll(disable)
	for (int i = 0; i < PYTHON_ROUND && step == PYTHON_TAKEN; i++)
		step = python_frame(slot);
	return step;
}

INLINE bool runs_program_named_python(u64 task)
{
	const u64 PYTHON = 0x6e6f68747970, SIX_LETTERS = 0xffffffffffff;
	u64 program = kernel_u64(kernel_u64(task + layout.task_mm) + layout.mm_program);
	u64 name = kernel_u64(kernel_u64(program + layout.file_dentry) + layout.dentry_name);
	return (kernel_u64(name) & SIX_LETTERS) == PYTHON;
}

// Go would find a new interpreter only at its next read of the rings, and a short script is half over by then.
// The rate is limited by the generic cell rate algorithm, for programs of that name that Go never adds.
VERIFIED_ONCE int hurry_reader(void)
{
	enum { INTERVAL = 100 * MILLISECOND, BURST = 32, LEAST_GAP = 2 * MILLISECOND };
	struct cpu_state *cpu = only_entry(&cpu_states);
	void *ring = own_ring();
	u64 now = bpf_ktime_get_ns(), record[2] = { now, RECORD_HURRY };
	if (!cpu || !ring || now - cpu->hurried_at < LEAST_GAP || cpu->hurry_due > now + (u64)BURST * INTERVAL)
		return 0;

	cpu->hurried_at = now;
	cpu->hurry_due = (cpu->hurry_due > now ? cpu->hurry_due : now) + INTERVAL;
	count_ring_holder(1);
	bpf_ringbuf_output(ring, record, sizeof record, BPF_RB_FORCE_WAKEUP);
	count_ring_holder(-1);
	return 0;
}

// Fills in python.stack, and returns whether the thread has Python frames. The user frames must have been taken.
// may_be_new says that the unwinder lacked rules, as it does in every process that Go has not looked at yet.
VERIFIED_ONCE int walk_python(u32 slot, int may_be_new)
{
	struct scratch *s = scratch_in(slot);
	if (!s)
		return false;
	u32 pid = s->sample.pid;
	struct python_process *process = bpf_map_lookup_elem(&python_processes, &pid);
	if (!process) {
		if (!may_be_new || !layout.mm_program || !runs_program_named_python(s->task))
			return false;
		hurry_reader();
		// A forked child has its interpreter where its parent has. Go checks that it was one.
		pid = task_ids(kernel_u64(s->task + layout.task_parent)).pid;
		if (!(process = bpf_map_lookup_elem(&python_processes, &pid)))
			return false;
	}

	struct python_walk *w = &s->python.walk;
	w->layout = process->layout;
	s->python.stack = (struct python_stack){ .kind = RECORD_PYTHON_STACK, .runtime = process->runtime, .stack_pointers = s->sample.user_frames };
	u64 interpreter;
	if (bpf_probe_read_user(&interpreter, sizeof interpreter, process->runtime + w->layout.runtime_interpreter)) {
		// It has run another program since.
		if (may_be_new && layout.mm_program && runs_program_named_python(s->task))
			hurry_reader();
		return false;
	}
	if (!find_python_thread(slot, interpreter))
		return false;

	// A process can change its names while they are read, so it shares IDs only with its own user in its own cgroup.
	w->salt = digest(digest(settings.secret + w->layout.minor, bpf_get_current_uid_gid()), bpf_get_current_cgroup_id());
	w->epoch = bpf_ktime_get_ns() >> PYTHON_EPOCH_SHIFT;
	w->hash = w->code = w->parts[PART_FILE].address = 0;
	w->code_type = 1;
	if (w->layout.minor == 11)
		find_outer_call(w);

	int step = PYTHON_TAKEN;
#pragma clang loop unroll(disable)
	for (int i = 0; i <= MAX_PYTHON_FRAMES / PYTHON_ROUND && step == PYTHON_TAKEN; i++)
		step = python_round(slot);
	s->python.stack.is_complete = step == PYTHON_END;
	return true;
}

// Sends the Python frames of the sample in a slot, if it has any. The sample must follow.
VERIFIED_ONCE int send_python_stack(u32 slot, int may_be_new)
{
	struct scratch *s = scratch_in(slot);
	if (!s || !walk_python(slot, may_be_new))
		return false;

	struct python_stack *stack = &s->python.stack;
	stack->time = s->sample.time;
	stack->tid = s->sample.tid;
	return send(stack, sizeof *stack + at_most(sizeof(u32) * (stack->stack_pointers + 3 * stack->frames), sizeof s->python.words));
}
