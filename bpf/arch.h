// Where each architecture keeps its registers in struct pt_regs.
#pragma once
#include "helpers.h"

#if defined(__TARGET_ARCH_x86)

enum { REG_FP = 4, REG_PC = 16, REG_CS = 17, REG_SP = 19, REG_COUNT = 21 };
#define HAS_LINK_REGISTER 0
#define REG_LR 0
enum { REG_GO_G = 1 }; // r14
enum { CONTEXT_FP = 10, CONTEXT_SP = 15, CONTEXT_PC = 16 }; // words of struct sigcontext

INLINE bool in_user_mode(const u64 *regs) { return (regs[REG_CS] & 3) == 3; }
INLINE bool in_32_bit_mode(const u64 *regs) { return (regs[REG_CS] & 0xffff) == 0x23; }

#elif defined(__TARGET_ARCH_arm64)

enum { REG_FP = 29, REG_LR = 30, REG_SP = 31, REG_PC = 32, REG_PSTATE = 33, REG_COUNT = 34 };
#define HAS_LINK_REGISTER 1
enum { REG_GO_G = 28 };
enum { CONTEXT_FP = 30, CONTEXT_SP = 32, CONTEXT_PC = 33 };

INLINE bool in_user_mode(const u64 *regs) { return (regs[REG_PSTATE] & 0xf) == 0; }
INLINE bool in_32_bit_mode(const u64 *regs) { return regs[REG_PSTATE] & 0x10; }

#else
#error "kprof runs on x86-64 and arm64"
#endif

struct bpf_perf_event_data {
	u64 regs[REG_COUNT];
	u64 sample_period;
};
