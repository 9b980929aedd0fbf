// The few parts of the kernel's BPF interface that kprof uses, so that it builds with no kernel headers.
#pragma once

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef short s16;
typedef int s32;
typedef long long s64;
typedef _Bool bool;
enum { false, true };

#define SEC(name) __attribute__((section(name), used))
#define INLINE static inline __attribute__((always_inline))
// The verifier checks a global function once, however often it is called.
#define VERIFIED_ONCE __attribute__((noinline))
// Keeps the compiler from dropping or moving a bounds check that the verifier needs to see.
#define OPAQUE(value) asm volatile("" : "+r"(value))

enum { MILLISECOND = 1000 * 1000 };

#define MAP_NUMBER(name, value) int (*name)[value]
#define MAP_TYPE(name, type) typeof(type) *name

enum {
	BPF_MAP_TYPE_HASH = 1,
	BPF_MAP_TYPE_ARRAY = 2,
	BPF_MAP_TYPE_PERCPU_ARRAY = 6,
	BPF_MAP_TYPE_CGROUP_ARRAY = 8,
	BPF_MAP_TYPE_ARRAY_OF_MAPS = 12,
	BPF_MAP_TYPE_RINGBUF = 27,
};

enum {
	BPF_NOEXIST = 1,
	BPF_F_USER_STACK = 1 << 8,
	BPF_RB_NO_WAKEUP = 1,
	BPF_RB_FORCE_WAKEUP = 2,
	BPF_RB_AVAIL_DATA = 0,
};

struct bpf_pidns_info {
	u32 pid;
	u32 tgid;
};

struct bpf_perf_event_value {
	u64 counter, enabled, running;
};

#define HELPER(number, result, name, ...) static result (*const name)(__VA_ARGS__) = (void *)number

HELPER(1, void *, bpf_map_lookup_elem, void *map, const void *key);
HELPER(2, long, bpf_map_update_elem, void *map, const void *key, const void *value, u64 flags);
HELPER(3, long, bpf_map_delete_elem, void *map, const void *key);
HELPER(5, u64, bpf_ktime_get_ns, void);
HELPER(7, u32, bpf_get_prandom_u32, void);
HELPER(8, u32, bpf_get_smp_processor_id, void);
HELPER(14, u64, bpf_get_current_pid_tgid, void);
HELPER(15, u64, bpf_get_current_uid_gid, void);
HELPER(16, long, bpf_get_current_comm, void *to, u32 size);
HELPER(35, u64, bpf_get_current_task, void);
HELPER(37, long, bpf_current_task_under_cgroup, void *map, u32 index);
HELPER(56, long, bpf_perf_prog_read_value, void *ctx, struct bpf_perf_event_value *to, u32 size);
HELPER(67, long, bpf_get_stack, void *ctx, void *to, u32 size, u64 flags);
HELPER(80, u64, bpf_get_current_cgroup_id, void);
HELPER(112, long, bpf_probe_read_user, void *to, u32 size, u64 from);
HELPER(113, long, bpf_probe_read_kernel, void *to, u32 size, u64 from);
HELPER(115, long, bpf_probe_read_kernel_str, void *to, u32 size, u64 from);
HELPER(118, u64, bpf_jiffies64, void);
HELPER(120, long, bpf_get_ns_current_pid_tgid, u64 dev, u64 inode, struct bpf_pidns_info *to, u32 size);
HELPER(127, long, bpf_seq_write, void *seq, const void *data, u32 size);
HELPER(130, long, bpf_ringbuf_output, void *ring, void *data, u64 size, u64 flags);
HELPER(131, void *, bpf_ringbuf_reserve, void *ring, u64 size, u64 flags);
HELPER(132, void, bpf_ringbuf_submit, void *record, u64 flags);
HELPER(134, u64, bpf_ringbuf_query, void *ring, u64 what);
HELPER(141, long, bpf_get_task_stack, void *task, void *to, u32 size, u64 flags);
HELPER(158, void *, bpf_get_current_task_btf, void);
HELPER(175, u64, bpf_task_pt_regs, void *task);

INLINE u64 kernel_u64(u64 address)
{
	u64 value;
	bpf_probe_read_kernel(&value, sizeof value, address);
	return value;
}

INLINE u32 kernel_u32(u64 address)
{
	u32 value;
	bpf_probe_read_kernel(&value, sizeof value, address);
	return value;
}

// A tracepoint's arguments lie on the kernel stack, so their address serves as its stack pointer.
INLINE u64 address_of_arguments(void *ctx) { return kernel_u64((u64)&ctx); }

// arguments is from address_of_arguments, and position from the kernel's BTF.
INLINE u64 argument(u64 arguments, u32 position) { return kernel_u64(arguments + position * sizeof(u64)); }
