// Starts, replaces and loads code in the ways that a profiler has to follow.
#include "burn.h"
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

FRAME static void before_exec(void) { BURN(0.6); }
FRAME static void in_forked_child(void) { BURN(0.3); }

// Runs a command count times, one after another, with the same PID each time if reuse is set.
// It writes the PIDs to list, unless that is null.
static void spawn(int count, int reuse, FILE *list, char **command)
{
	pid_t last = 0;
	for (int i = 0; i < count; i++) {
		struct clone_args how = { .exit_signal = SIGCHLD, .set_tid = last ? (long)&last : 0, .set_tid_size = last != 0 };
		pid_t child = reuse ? syscall(SYS_clone3, &how, sizeof how) : fork();
		check(child >= 0, "fork");
		if (!child)
			check(!execv(command[0], command), "exec");
		waitpid(child, NULL, 0);
		last = child;
		if (list)
			fprintf(list, "%d\n", child);
	}
}

// Calls each library's run in turn, and prints a line of where it lay and the time of day before and after.
FRAME static void swap(char **libraries)
{
	for (; *libraries; libraries++) {
		void *library = dlopen(*libraries, RTLD_NOW);
		check(library != NULL, *libraries);
		void (*run)(double) = dlsym(library, "run");
		double start = seconds_on(CLOCK_REALTIME);
		run(0.4);
		printf("%ld %f %f\n", (long)run >> 12, start, seconds_on(CLOCK_REALTIME));
		dlclose(library);
	}
}

// Uses a library that has been deleted, first in a child that is soon gone.
static void use_deleted(const char *path)
{
	void (*run)(double) = dlsym(dlopen(path, RTLD_NOW), "run");
	check(run && !unlink(path), path);
	if (!fork()) {
		run(0.005);
		_exit(0);
	}
	wait(NULL);
	usleep(200000);
	run(0.3);
	NO_TAIL_CALL();
}

static void run_from_memory(char **command)
{
	int program = open(command[0], O_RDONLY), memory = memfd_create("program", 0);
	check(sendfile(memory, program, NULL, 1 << 30) > 0, "copy");
	check(!fexecve(memory, command, environ), "exec");
}

#ifdef __x86_64__
// Runs a loop that it wrote itself, and lists it in the file map_path unless that is empty.
FRAME static void generate(const char *map_path)
{
	static const unsigned char loop[] = { 0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3 };
	void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(code, loop, sizeof loop);
	check(!mprotect(code, 4096, PROT_READ | PROT_EXEC), "mprotect");
	if (*map_path) {
		FILE *map = fopen(map_path, "w");
		check(map != NULL, map_path);
		fprintf(map, "%lx 1000 older code\n%lx %zx JS:*hot loop\n", (long)code, (long)code, sizeof loop);
		fclose(map);
	}
	FOR_CPU_SECONDS(0.4)
		((void (*)(long))code)(1000000);
}
#endif

int main(int count, char **args)
{
	check(count >= 2, "usage");
	const char *job = args[1];
	if (!strcmp(job, "spawn") || !strcmp(job, "reuse")) {
		spawn(atoi(args[2]), job[0] == 'r', NULL, args + 3);
	} else if (!strcmp(job, "list")) {
		FILE *list = fopen("pids", "w");
		check(list != NULL, "pids");
		spawn(atoi(args[2]), 0, list, args + 3);
	} else if (!strcmp(job, "exec")) {
		before_exec();
		check(!execv(args[2], args + 2), "exec");
	} else if (!strcmp(job, "fork")) {
		getchar();
		fork() ? (void)wait(NULL) : in_forked_child();
	} else if (!strcmp(job, "swap")) {
		swap(args + 2);
	} else if (!strcmp(job, "deleted")) {
		use_deleted(args[2]);
	} else if (!strcmp(job, "memfd")) {
		run_from_memory(args + 2);
#ifdef __x86_64__
	} else if (!strcmp(job, "jit")) {
		generate(args[2]);
#endif
	} else {
		check(0, job);
	}
	return 0;
}
