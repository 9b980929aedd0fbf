// Has io_uring's workers read random bytes. submit_much asks for three times as many as submit_little.
// usage: uring SECONDS. The status is 77 if the kernel has no io_uring.
#include "burn.h"
#include <errno.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static int ring, source;
static struct io_uring_params layout;
static char *submissions, *completions, buffer[1 << 18];
static struct io_uring_sqe *request;

static void *map_part(size_t size, off_t part)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, ring, part);
	check(memory != MAP_FAILED, "mmap");
	return memory;
}

static void open_ring(void)
{
	ring = syscall(SYS_io_uring_setup, 1, &layout);
	if (ring < 0 && (errno == ENOSYS || errno == EPERM))
		exit(77);
	check(ring >= 0, "io_uring_setup");
	submissions = map_part(layout.sq_off.array + sizeof(unsigned), IORING_OFF_SQ_RING);
	completions = map_part(layout.cq_off.cqes + layout.cq_entries * sizeof(struct io_uring_cqe), IORING_OFF_CQ_RING);
	request = map_part(sizeof *request, IORING_OFF_SQES);
}

// The ring has one entry, and the kernel soon reuses a request's memory, so a stale cause would show.
FRAME static void read_in_worker(void)
{
	unsigned *head = (unsigned *)(completions + layout.cq_off.head), *tail = (unsigned *)(completions + layout.cq_off.tail);
	*request = (struct io_uring_sqe){ .opcode = IORING_OP_READ, .flags = IOSQE_ASYNC, .fd = source, .addr = (unsigned long)buffer, .len = sizeof buffer };
	__atomic_fetch_add((unsigned *)(submissions + layout.sq_off.tail), 1, __ATOMIC_RELEASE);
	for (int fresh = 1; __atomic_load_n(tail, __ATOMIC_ACQUIRE) == *head; fresh = 0)
		check(syscall(SYS_io_uring_enter, ring, fresh, 1, IORING_ENTER_GETEVENTS, NULL, 0) >= 0 || errno == EINTR, "io_uring_enter");
	int result = ((struct io_uring_cqe *)(completions + layout.cq_off.cqes))[*head % layout.cq_entries].res;
	errno = -result;
	check(result > 0, "read");
	__atomic_fetch_add(head, 1, __ATOMIC_RELEASE);
}

FRAME static void submit_much(void)
{
	read_in_worker();
	NO_TAIL_CALL();
}

FRAME static void submit_little(void)
{
	read_in_worker();
	NO_TAIL_CALL();
}

int main(int count, char **args)
{
	check(count == 2, "usage");
	source = open("/dev/urandom", O_RDONLY);
	check(source >= 0, "/dev/urandom");
	open_ring();
	// The order is random, so that it cannot keep step with a sampler.
	for (double end = seconds_on(CLOCK_MONOTONIC) + atof(args[1]); seconds_on(CLOCK_MONOTONIC) < end;)
		(random() % 4 ? submit_much : submit_little)();
	return 0;
}
