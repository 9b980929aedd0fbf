// Maps and unmaps memory at a great rate.
// usage: mapper flip PAGES, mapper hoard MAPPINGS, or mapper contend SECONDS
#include "burn.h"
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static long page;
static double length;

static char *map_pages(long pages, int protection, int flags)
{
	char *memory = mmap(NULL, pages * page, protection, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
	check(memory != MAP_FAILED, "mmap");
	return memory;
}

// Makes pages writable and executable in turn until it is killed, as a JIT compiler does.
static void flip(long pages)
{
	char *memory = map_pages(2 * pages, PROT_NONE, 0);
	for (long turn = 0;; turn++) {
		char *chosen = memory + turn % pages * 2 * page;
		mprotect(chosen, page, PROT_WRITE);
		mprotect(chosen, page, PROT_EXEC);
	}
}

// Keeps many executable mappings, which the kernel cannot merge.
FRAME static void hoard(long count)
{
	while (count--) {
		check(!mprotect(map_pages(2, PROT_NONE, 0), page, PROT_EXEC), "mprotect");
		SPIN(30000);
	}
}

// Takes mmap_lock over and over, on a CPU of its own.
FRAME static void *contend(void *cpu)
{
	cpu_set_t only;
	CPU_ZERO(&only);
	CPU_SET((long)cpu, &only);
	sched_setaffinity(0, sizeof only, &only);
	FOR_CPU_SECONDS(length)
		munmap(map_pages(8, PROT_WRITE, MAP_POPULATE), 8 * page);
	return NULL;
}

int main(int count, char **args)
{
	check(count == 3, "usage");
	page = sysconf(_SC_PAGESIZE);
	if (!strcmp(args[1], "flip")) {
		flip(atol(args[2]));
	} else if (!strcmp(args[1], "hoard")) {
		hoard(atol(args[2]));
	} else {
		pthread_t other;
		length = atof(args[2]);
		pthread_create(&other, NULL, contend, (void *)1);
		contend(0);
		pthread_join(other, NULL);
	}
	return 0;
}
