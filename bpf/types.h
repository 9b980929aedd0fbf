// The records and map entries that the BPF programs share with Go. bpf2go generates their Go twins.
#pragma once
#include "helpers.h"

enum limit {
	MAX_KERNEL_FRAMES = 127,
	MAX_USER_FRAMES = 1024,
	MAX_STACK_COPY = 320 * 1024,
	STACK_TOP_COPY = 96 * 1024, // thread-local variables take up part of it
	PIDS_PER_PAGE = 4096,
	MAX_USERS = 32,
	QUEUED_WORK_BITS = 15,
	RUNNING_WORK_BITS = 13,
	DIRTY_FILE_BITS = 17,
	SENT_CAUSE_BITS = 12,
	SITE_BITS = 12,
	LOCK_WAIT_BITS = 15,
	CONTENDED_BITS = 12,
	MAX_EVENTS = 128,
	MAX_SYSCALLS = 1024,
	SHARED_SLOTS = 3,
	TABLE_WAYS = 8,
	BLOCK_SIZE = 256,
	BLOCK_RULES = 32,
	BLOCK_WAYS = 4, // how many places in a row a block may lie in
};

enum placeholder { EVENT_PLACEHOLDER = 0x6b70726f66ULL };

// A process goes on using CPU time after its exit, to give back its memory and files.
enum pid_state { PID_UNWANTED, PID_WANTED, PID_EXITED, THREAD_WANTED, THREAD_EXITED };

enum record_kind {
	RECORD_SAMPLE = 1,
	RECORD_WAIT_STACK,
	RECORD_WAIT_TIME,
	RECORD_MODULE_LOAD,
	RECORD_MODULE_UNLOAD,
	RECORD_CAUSE, // a struct sample of a task that hands work over
	RECORD_WAKER, // a struct sample of what ends a wait
	RECORD_EVENT, // a struct sample of any event but the clock and locks
	RECORD_LOCK_WAIT, // a struct sample of a wait for a lock, as it ends or is still going on
	RECORD_HOLDER, // a struct sample of a task that gives a lock up
	RECORD_PYTHON_STACK,
	RECORD_PYTHON_CODE,
	RECORD_HURRY, // asks Go to read the rings again in a moment
};

// What a sample holds of its user stack.
enum user_stack {
	USER_NONE, // a kernel thread, or a process between two programs
	USER_COMPLETE, // frames, up to the thread's start
	USER_TOO_DEEP, // MAX_USER_FRAMES frames
	USER_COPIED, // frames, perhaps none, then a struct stack_copy to go on from
	USER_SHORT_COPY, // the same, but the ring had no room for all the bytes
	USER_REGISTERS, // a struct stack_copy with no bytes, since the task was not running
	USER_FRAME_POINTERS, // what the kernel found by following the frame pointer
	USER_32_BIT, // the leaf alone
};

enum wait_state { WAIT_SLEEPING = 1, WAIT_UNINTERRUPTIBLE, WAIT_RUNNABLE };

enum sample_flag {
	SAMPLE_IDLE = 1, // of a CPU's idle task
	SAMPLE_GUEST = 2, // the thread was running a KVM guest
	SAMPLE_LEAF_ONLY = 4, // the kernel gave no stack of its own
	SAMPLE_FROM_TIMER = 8, // the kernel frames begin inside the timer's interrupt
	SAMPLE_ADOPTED = 16, // of a wait that began before kprof did, whose cgroup nobody has checked
	SAMPLE_KTHREAD = 32,
	SAMPLE_FOR_ITS_CAUSE = 64, // the task itself is not one of those that were asked for
	SAMPLE_IN_INTERRUPT = 128, // by the BPF program's rough test, where it made one
};

// A cause is zero if it is unknown. That of a process which was not asked for has only a depth and a kind.
enum cause_bits {
	CAUSE_DEPTH_MASK = 7, // how many hand-overs lead up to the work
	CAUSE_WANTED = 8,
	CAUSE_KIND_SHIFT = 4, // the last hand-over, once a worker has taken the work up
	CAUSE_KIND_MASK = 3,
	CAUSE_ID_SHIFT = 6,
};

enum cause_kind { CAUSE_WORKQUEUE = 1, CAUSE_WRITEBACK, CAUSE_IO_URING };

// The object of a slab cache that some address lies in.
struct slab_object {
	u32 size, offset;
	bool is_shared; // the kernel has merged several caches into this one
	u8 cache[39];
};

// What the samples of some events say beside their stacks.
struct detail {
	u64 address; // of a lock; the return address of a traced function; or the link register at an overflow
	u64 since; // when the wait for a lock began, or its hold
	u64 spun, slept_at; // how long the waiter spun, and when it first slept
	u64 free_time; // the part of the wait for which nobody held the lock
	u64 delay; // the part of the wait that went on taking another's stack
	u32 size; // of an allocation
	u8 lock_flags;
	bool has_ended, is_mmap_lock;
	bool in_lock_wait; // a tracepoint has reported the wait for a lock that this tick or wait is part of
	struct slab_object object;
};

// A sample is followed by its kernel, user and chain frames, and perhaps a struct stack_copy.
struct sample {
	u64 time;
	u8 kind, user_stack, wait_state, flags;
	u16 kernel_frames, user_frames;
	u64 value; // the period or weight, when the wait began, or the cause that this record stands for
	u64 cause; // of the work that the task is doing
	u64 space; // stands for the address space; it changes at exec
	u64 cgroup;
	u32 pid, tid; // in kprof's namespace; zero outside it
	u32 waiter;
	u16 chain_frames; // frame pointers, for a stack that may go on outside the copy
	u16 syscall; // its number plus one, or zero
	u8 comm[16];
	u8 owner[39]; // the name of a kworker's queue, or of the first thread of another thread's process
	u8 softirq; // its number plus one, or zero
	u32 cpu, event;
	struct detail detail;
};

// The registers are the start of the kernel's struct pt_regs. The bytes follow.
struct stack_copy {
	u64 regs[34];
	u64 base, size;
	u64 thread_pointer; // of a task that was not running
	u64 top_base; // if it is set in a copy of the largest size, the last STACK_TOP_COPY bytes are from there
};

// Says that the wait which began at `since` lasted at least until `time`.
struct wait_time {
	u64 time;
	u8 kind;
	bool ended;
	u16 unused;
	u32 waiter;
	u64 since;
	u64 overhead; // the time after `since` that went on taking the stack
	u64 weight; // how many waits this one stands for
};

struct module_event {
	u64 time;
	u8 kind;
	u8 name[63];
};

// A thread's wait, and what decides whether its next one is sampled.
struct waiter {
	u64 since; // zero while it runs
	u64 overhead, waker_overhead, last_captured, typical_wait;
	s64 skipped_wait, capture_delay; // moving averages: of the waits that were not captured, and of how much longer the others were
	bool for_its_cause; // the thread itself was not asked for
	bool to_idle; // the wait left its CPU idle
	u32 weight; // zero when the stack was not captured
	u32 state;
};

struct losses {
	u64 samples; // the ring was full
	u64 nested_ticks, overrun_ticks, skipped_ticks;
	u64 late_ticks, all_late_ticks; // of the wanted tasks, and of all
	u64 waits, wait_ns, modules;
	u64 evicted_causes, unsent_causes;
	u64 events, nested_events; // the ring was full, or another of kprof's programs was running
};

// The ticks of kworkers, whether they were wanted or not, and those whose work had a known cause.
struct worker_ticks {
	u64 all, caused;
};

enum rule_kind {
	RULE_UNKNOWN, // leave it to Go
	RULE_END, // the thread starts here
	RULE_SP, // cfa = sp + offset
	RULE_FP, // cfa = fp + offset
	RULE_FRAME_RECORD, // no table: fp points at the caller's fp and the return address
	RULE_SIGNAL, // struct sigcontext is at sp + offset
	RULE_GOROUTINE, // Go's m.curg is at offset, and g.sched.bp at fp_offset
	RULE_CGO_CALL, // Go's call of C on arm64; offset is the size of its frame
	RULE_KIND_MASK = 7,
};

// The caller's sp is the cfa. Its pc and fp are saved at offsets from the cfa; zero means "not saved".
struct rule {
	s32 kind_and_offset;
	s16 pc_offset, fp_offset;
};

// The rules for BLOCK_SIZE bytes of code. They hold while the word at guard_address, a piece of the
// file's build ID, is guard_value: Go hears of a library that takes another's place only later.
struct block {
	u64 space, address; // zero while Go writes the rest
	u64 guard_address, guard_value;
	struct rule rules[BLOCK_RULES];
	u8 rule_at[BLOCK_SIZE];
};
