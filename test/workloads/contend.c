// Makes two threads, on CPUs 0 and 1, fight for their process's mmap_lock.
// usage: contend SECONDS
#include "burn.h"
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>

enum { SIZE = 64 << 10 };
static double deadline;

// Mapping takes the lock to write, and filling the pages takes it to read.
FRAME static void *remap(void *cpu)
{
	cpu_set_t only = {};
	CPU_SET((long)cpu, &only);
	check(!sched_setaffinity(0, sizeof only, &only), "sched_setaffinity");
	while (seconds_on(CLOCK_MONOTONIC) < deadline) {
		void *memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
		check(memory != MAP_FAILED && !munmap(memory, SIZE), "mmap");
	}
	return NULL;
}

int main(int count, char **args)
{
	check(count == 2, "usage");
	deadline = seconds_on(CLOCK_MONOTONIC) + atof(args[1]);
	pthread_t other;
	check(!pthread_create(&other, NULL, remap, (void *)1), "pthread_create");
	remap((void *)0);
	pthread_join(other, NULL);
	return 0;
}
