// Makes the kernel fire events in known numbers, each kind under a function of its own.
// For each COUNT it makes 3 calls to dup in many_dups and 1 in few_dups, 2 to vfs_read in reads, and 1 struct file in open_files.
// touch_pages takes COUNT / 4 pages.
// usage: known COUNT
#include "burn.h"
#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

FRAME static void many_dups(int fd)
{
	for (int i = 0; i < 3; i++)
		close(dup(fd));
	NO_TAIL_CALL();
}

FRAME static void few_dups(int fd)
{
	close(dup(fd));
	NO_TAIL_CALL();
}

FRAME static void reads(int fd, long count)
{
	char byte;
	for (long i = 0; i < count; i++)
		check(read(fd, &byte, 1) == 1, "read");
}

FRAME static void open_files(long count)
{
	for (long i = 0; i < count; i++)
		check(!close(eventfd(0, 0)), "eventfd");
}

FRAME static void touch_pages(long count)
{
	enum { AT_ONCE = 250 };
	long page = getpagesize();
	volatile char *memory = mmap(NULL, AT_ONCE * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	check(memory != MAP_FAILED, "mmap");
	for (long i = 0; i < count; i++) {
		if (i % AT_ONCE == 0)
			madvise((void *)memory, AT_ONCE * page, MADV_DONTNEED);
		memory[i % AT_ONCE * page] = 1;
	}
}

int main(int argc, char **args)
{
	check(argc == 2, "usage");
	long count = atol(args[1]);
	int zeros = open("/dev/zero", O_RDONLY);
	// The two take turns, so that a sampler which keeps step with the pattern sees only one of them.
	for (long i = 0; i < count; i++) {
		many_dups(zeros);
		few_dups(zeros);
	}
	reads(zeros, 2 * count);
	open_files(count);
	touch_pages(count / 4);
	return 0;
}
