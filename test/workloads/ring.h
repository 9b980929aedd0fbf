// Opens an io_uring with no library. The program exits with 77 if the kernel has none.
#pragma once
#include "burn.h"
#include <errno.h>
#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static int ring;
static struct io_uring_params layout;
static char *submissions, *completions;
static struct io_uring_sqe *requests;

static void *map_part(size_t size, off_t part)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, ring, part);
	check(memory != MAP_FAILED, "mmap");
	return memory;
}

static void open_ring(int entries)
{
	ring = syscall(SYS_io_uring_setup, entries, &layout);
	if (ring < 0 && (errno == ENOSYS || errno == EPERM))
		exit(77);
	check(ring >= 0, "io_uring_setup");
	submissions = map_part(layout.sq_off.array + entries * sizeof(unsigned), IORING_OFF_SQ_RING);
	completions = map_part(layout.cq_off.cqes + layout.cq_entries * sizeof(struct io_uring_cqe), IORING_OFF_CQ_RING);
	requests = map_part(entries * sizeof *requests, IORING_OFF_SQES);
	for (int i = 0; i < entries; i++)
		((unsigned *)(submissions + layout.sq_off.array))[i] = i;
}
