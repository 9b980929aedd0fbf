// Attaches a slow BPF program named "busy" to a tracepoint, and keeps hitting it. It needs tracefs.
// usage: traced SECONDS
#include "burn.h"
#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { DIVISIONS = 12000 };

static int load_program(void)
{
	static struct bpf_insn code[1 + DIVISIONS + 1];
	code[0] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_MOV | BPF_K };
	for (int i = 1; i <= DIVISIONS; i++)
		code[i] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_DIV | BPF_K, .imm = 3 };
	code[1 + DIVISIONS] = (struct bpf_insn){ .code = BPF_JMP | BPF_EXIT };

	static union bpf_attr attr = { .prog_type = BPF_PROG_TYPE_TRACEPOINT, .prog_name = "busy" };
	attr.insns = (unsigned long)code;
	attr.insn_cnt = sizeof code / sizeof *code;
	attr.license = (unsigned long)"MIT";
	int program = syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof attr);
	check(program >= 0, "BPF_PROG_LOAD");
	return program;
}

static void attach(int program)
{
	struct perf_event_attr attr = { .size = sizeof attr, .type = PERF_TYPE_TRACEPOINT };
	FILE *id = fopen("/sys/kernel/tracing/events/syscalls/sys_enter_getppid/id", "r");
	check(id && fscanf(id, "%llu", &attr.config) == 1, "the tracepoint's ID");
	int event = syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
	check(event >= 0 && !ioctl(event, PERF_EVENT_IOC_SET_BPF, program), "attach");
}

FRAME static void hit_tracepoint(double length)
{
	FOR_CPU_SECONDS(length)
		for (int i = 0; i < 100; i++)
			getppid();
}

int main(int count, char **args)
{
	check(count == 2, "usage");
	attach(load_program());
	hit_tracepoint(atof(args[1]));
	return 0;
}
