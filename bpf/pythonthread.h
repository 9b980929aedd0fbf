// Finds the running thread's PyThreadState, by its pthread_t in the lists of the process's interpreters.
#pragma once
#include "pythoncode.h"

// Each entry is a guess at a thread's state, or an odd number that says that it had none a moment ago.
struct {
	MAP_NUMBER(type, BPF_MAP_TYPE_ARRAY);
	MAP_NUMBER(max_entries, 1);
	MAP_TYPE(key, u32);
	MAP_TYPE(value, u64);
} python_threads SEC(".maps");

enum search { SEARCH_GOES_ON, SEARCH_FOUND, SEARCH_ENDED };

// Checks that walk.thread is the running thread's state and has frames, and if so sets walk.frame.
// Otherwise it moves walk.thread to the next state in the list. A state that was freed has no frames, so it never matches.
VERIFIED_ONCE int try_thread_state(u32 slot)
{
	// On arm64 a pthread_t lies a little below the thread pointer. No two threads' are that close.
	enum { MAX_PTHREAD_SIZE = 4096 };
	struct scratch *s = scratch_in(slot);
	if (!s)
		return SEARCH_ENDED;
	struct python_walk *w = &s->python.walk;

	if (!w->thread) {
		if (!w->interpreter)
			return SEARCH_ENDED;
		w->thread = user_u64(w->interpreter + w->layout.interpreter_thread);
		w->interpreter = user_u64(w->interpreter + w->layout.interpreter_next);
		return SEARCH_GOES_ON;
	}
	// A read that fails gives zeros, which end this list.
	read_structure(w->bytes, w->layout.thread_read, w->thread);
	if (w->thread_pointer - FIELD(u64, w->bytes, w->layout.thread_id) < MAX_PTHREAD_SIZE) {
		w->frame = w->call = FIELD(u64, w->bytes, w->layout.thread_frame);
		if (w->layout.call_previous)
			w->frame = user_u64(w->call + w->layout.call_frame);
		// From 3.15 a state with no frames still has one that ends its chain.
		if (w->frame && (w->layout.minor < 15 || user_u64(w->frame + w->layout.frame_previous)))
			return SEARCH_FOUND;
	}
	w->thread = FIELD(u64, w->bytes, w->layout.thread_next);
	return SEARCH_GOES_ON;
}

enum { STATES_PER_ROUND = 64 };

VERIFIED_ONCE int try_thread_states(u32 slot)
{
	int search = SEARCH_GOES_ON;
#pragma clang loop unroll(disable)
	for (int i = 0; i < STATES_PER_ROUND && search == SEARCH_GOES_ON; i++)
		search = try_thread_state(slot);
	return search;
}

// Sets walk.frame to the innermost frame of the running thread. Returns false if it has none.
VERIFIED_ONCE int find_python_thread(u32 slot, u64 first_interpreter)
{
	enum { MOMENT_SHIFT = 23 };
	struct scratch *s = scratch_in(slot);
	u64 key = digest(0, bpf_get_current_pid_tgid());
	u32 index = key >> (64 - PYTHON_THREAD_BITS);
	u64 *guess = bpf_map_lookup_elem(&python_threads, &index);
	if (!s || !guess)
		return false;
	struct python_walk *w = &s->python.walk;

	w->thread_pointer = kernel_u64(s->task + layout.task_tls);
	w->interpreter = 0;
	w->thread = *guess;
	u64 none = (key + 2 * (bpf_ktime_get_ns() >> MOMENT_SHIFT)) | 1;
	if (w->thread == none)
		return false;
	if (try_thread_state(slot) == SEARCH_FOUND)
		return true;

	w->interpreter = first_interpreter;
	w->thread = 0;
	int search = try_thread_states(slot);
	if (search == SEARCH_ENDED)
		return false;
	// A quick failure is not remembered, since the thread may get its first frame at any time. A slow one is, for a moment.
#pragma clang loop unroll(disable)
	for (int i = 1; i < MAX_PYTHON_THREADS / STATES_PER_ROUND && search == SEARCH_GOES_ON; i++)
		search = try_thread_states(slot);
	*guess = search == SEARCH_FOUND ? w->thread : none;
	return search == SEARCH_FOUND;
}
