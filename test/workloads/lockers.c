// Makes threads fight for one kernel lock.
// usage: lockers mmap|spin|slab SECONDS
//        lockers inode|folio SECONDS FOLDER
#include "burn.h"
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { THREADS = 4, REGION = 64 << 20, WRITE = 1 << 20 };
static double deadline;
static int file, spins;
static char buffer[WRITE], *region;

static int goes_on(void) { return seconds_on(CLOCK_MONOTONIC) < deadline; }

// Each call holds mmap_lock while it changes every page.
FRAME static void *protect_region(void *unused)
{
	while (goes_on())
		check(!mprotect(region, REGION, PROT_READ) && !mprotect(region, REGION, PROT_READ | PROT_WRITE), "mprotect");
	return unused;
}

FRAME static void *map_and_unmap(void *unused)
{
	while (goes_on()) {
		check(!munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096), "munmap");
		if (!spins)
			usleep(100);
	}
	return unused;
}

// Reading the list of slab caches takes slab_mutex, a global.
FRAME static void *list_slabs(void *unused)
{
	int list = open("/proc/slabinfo", O_RDONLY);
	while (goes_on())
		check(pread(list, buffer, sizeof buffer, 0) > 0, "/proc/slabinfo");
	return unused;
}

FRAME static void *write_file(void *unused)
{
	while (goes_on())
		check(pwrite(file, buffer, WRITE, 0) == WRITE, "pwrite");
	return unused;
}

// A page is locked while it is read from the disk.
FRAME static void read_cold_file(void)
{
	check(write(file, buffer, WRITE) == WRITE && !fsync(file), "write");
	while (goes_on())
		check(!posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED) && pread(file, buffer, WRITE, 0) == WRITE, "pread");
}

int main(int count, char **args)
{
	check(count == 3 || count == 4, "usage");
	// A lone waiter that keeps losing the lock to its holder stays in the queue and spins there.
	spins = !strcmp(args[1], "spin");
	int maps = spins || !strcmp(args[1], "mmap"), thread_count = spins ? 2 : THREADS;
	if (maps) {
		check((region = mmap(NULL, REGION, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) != MAP_FAILED, "mmap");
		madvise(region, REGION, MADV_NOHUGEPAGE);
		for (long at = 0; at < REGION; at += 4096)
			region[at] = 1;
	}
	deadline = seconds_on(CLOCK_MONOTONIC) + atof(args[2]);
	if (count == 4)
		check(!chdir(args[3]) && (file = open("locked", O_RDWR | O_CREAT, 0600)) >= 0 && !unlink("locked"), args[3]);
	if (!strcmp(args[1], "folio")) {
		read_cold_file();
		return 0;
	}

	void *(*run)(void *) = maps ? map_and_unmap : !strcmp(args[1], "slab") ? list_slabs : write_file;
	pthread_t threads[THREADS];
	for (int i = 0; i < thread_count; i++) {
		int protects = i == 0 && run == map_and_unmap;
		check(!pthread_create(&threads[i], NULL, protects ? protect_region : run, NULL), "pthread_create");
		pthread_setname_np(threads[i], protects ? "protector" : "locker");
		if (spins) {
			cpu_set_t own = {};
			CPU_SET(i, &own);
			pthread_setaffinity_np(threads[i], sizeof own, &own);
		}
	}
	for (int i = 0; i < thread_count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
