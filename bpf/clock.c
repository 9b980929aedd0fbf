//go:build ignore

// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The programs of a recording of CPU time alone. They are in kprof.c too, but this object takes a fifth of the time to read.
#define ONLY_CPU_TIME
#include "modules.h"
#include "oncpu.h"

char program_license[] SEC("license") = "Dual MIT/GPL";
