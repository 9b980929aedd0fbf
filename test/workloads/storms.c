// Fires one kind of kernel event as fast as it can, a fixed number of times in each thread.
// usage: storms files|pages|table|maps COUNT
#include "burn.h"
#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

static long count;

// Each round allocates and frees four objects, and does next to nothing else.
FRAME static void *files(void *unused)
{
	for (long i = 0; i < count; i++)
		close(eventfd(0, 0));
	return unused;
}

FRAME static void *pages(void *unused)
{
	enum { PAGE = 4096, SIZE = 256 * PAGE };
	volatile char *memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (long i = 0; i < count; i++) {
		if (i * PAGE % SIZE == 0)
			madvise((void *)memory, SIZE, MADV_DONTNEED);
		memory[i * PAGE % SIZE] = 1;
	}
	return unused;
}

// Both calls take the spinlock of the process's file table.
FRAME static void *table(void *unused)
{
	int own = eventfd(0, 0);
	for (long i = 0; i < count; i++)
		close(dup(own));
	return unused;
}

FRAME static void *maps(void *unused)
{
	enum { SIZE = 16 << 10 };
	for (long i = 0; i < count; i++)
		munmap(mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0), SIZE);
	return unused;
}

int main(int argc, char **args)
{
	static const struct {
		const char *name;
		void *(*run)(void *);
		int threads;
	} storms[] = { { "files", files, 1 }, { "pages", pages, 1 }, { "table", table, 2 }, { "maps", maps, 4 } };
	check(argc == 3, "usage");
	count = atol(args[2]);
	pthread_t threads[4];
	int started = 0;
	for (int i = 0; i < 4; i++) {
		while (!strcmp(args[1], storms[i].name) && started < storms[i].threads)
			check(!pthread_create(&threads[started++], NULL, storms[i].run, NULL), "pthread_create");
	}
	check(started, "usage");
	while (started--)
		pthread_join(threads[started], NULL);
	return 0;
}
