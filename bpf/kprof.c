//go:build ignore

// SPDX-License-Identifier: MIT OR GPL-2.0-only
// All of kprof's BPF programs. Go loads only those that a recording needs.
#include "allocs.h"
#include "counters.h"
#include "deferred.h"
#include "locks.h"
#include "modules.h"
#include "oncpu.h"
#include "sweep.h"
#include "waker.h"
#include "writeback.h"

char program_license[] SEC("license") = "Dual MIT/GPL";

// bpf2go can generate only the types that something refers to.
const struct {
	enum limit limit;
	enum record_kind record_kind;
	enum user_stack user_stack;
	enum wait_state wait_state;
	enum pid_state pid_state;
	enum cause_bits cause_bits;
	enum cause_kind cause_kind;
	enum scratch_slot scratch_slot;
	enum sample_flag sample_flag;
	enum rule_kind rule_kind;
	enum placeholder placeholder;
	enum python_limit python_limit;
	struct python_stack python_stack;
	struct python_code python_code;
	struct sample sample;
	struct stack_copy stack_copy;
	struct wait_time wait_time;
	struct lock_wait lock_wait;
	struct module_event module_event;
} *shared_with_go __attribute__((unused));
