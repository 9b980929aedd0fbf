// Runs a command on one CPU under a perf event of its own, as a reference that owes nothing to BPF.
// It writes to FILE how many ticks fired at 199 Hz, and the command's CPU time in nanoseconds.
// usage: ticks FILE COMMAND...
#include "burn.h"
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FREQUENCY = 199, BUFFER_PAGES = 16 };

// The event passes to the child, and starts at its exec.
static int open_event(void)
{
	struct perf_event_attr attr = {
		.size = sizeof attr,
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = 1000000000 / FREQUENCY,
		.disabled = 1,
		.inherit = 1,
		.enable_on_exec = 1,
	};
	unsigned cpu;
	check(!syscall(SYS_getcpu, &cpu, NULL, NULL), "getcpu");
	int event = syscall(SYS_perf_event_open, &attr, 0, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	check(event >= 0, "perf_event_open");
	return event;
}

int main(int count, char **args)
{
	check(count >= 3, "usage");
	int event = open_event();
	struct perf_event_mmap_page *buffer = mmap(NULL, (1 + BUFFER_PAGES) * getpagesize(), PROT_READ, MAP_SHARED, event, 0);
	check(buffer != MAP_FAILED, "mmap");

	if (!fork()) {
		execvp(args[2], args + 2);
		check(0, args[2]);
	}
	int status;
	check(wait(&status) > 0 && !status, args[2]);

	unsigned long long total;
	check(read(event, &total, sizeof total) == sizeof total, "read");
	FILE *file = fopen(args[1], "w");
	check(file != NULL, args[1]);
	// No fields were asked for, so each sample is a bare header.
	fprintf(file, "%llu %llu\n", buffer->data_head / sizeof(struct perf_event_header), total);
	return fclose(file);
}
