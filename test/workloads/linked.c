// Has io_uring's workers read random bytes in submit_alone, and zeros in submit_chain, whose two requests are linked.
// usage: linked SECONDS. The status is 77 if the kernel has no io_uring.
#include "ring.h"
#include <fcntl.h>

enum { BATCH = 2 };

static char buffer[1 << 22];

// A hard link holds even if the first read is short.
FRAME static void read_twice(int source, unsigned length, int link)
{
	unsigned *head = (unsigned *)(completions + layout.cq_off.head), *tail = (unsigned *)(completions + layout.cq_off.tail);
	for (int i = 0; i < BATCH; i++)
		requests[i] = (struct io_uring_sqe){ .opcode = IORING_OP_READ, .flags = IOSQE_ASYNC, .fd = source, .addr = (unsigned long)buffer, .len = length };
	requests[0].flags |= link;
	__atomic_fetch_add((unsigned *)(submissions + layout.sq_off.tail), BATCH, __ATOMIC_RELEASE);
	for (int fresh = BATCH; __atomic_load_n(tail, __ATOMIC_ACQUIRE) - *head < BATCH; fresh = 0)
		check(syscall(SYS_io_uring_enter, ring, fresh, BATCH, IORING_ENTER_GETEVENTS, NULL, 0) >= 0 || errno == EINTR, "io_uring_enter");
	__atomic_fetch_add(head, BATCH, __ATOMIC_RELEASE);
}

FRAME static void submit_alone(int source)
{
	read_twice(source, 1 << 16, 0);
	NO_TAIL_CALL();
}

FRAME static void submit_chain(int source)
{
	read_twice(source, sizeof buffer, IOSQE_IO_HARDLINK);
	NO_TAIL_CALL();
}

int main(int count, char **args)
{
	check(count == 2, "usage");
	int noise = open("/dev/urandom", O_RDONLY), zeros = open("/dev/zero", O_RDONLY);
	check(noise >= 0 && zeros >= 0, "open");
	open_ring(BATCH);
	for (double end = seconds_on(CLOCK_MONOTONIC) + atof(args[1]); seconds_on(CLOCK_MONOTONIC) < end;) {
		submit_alone(noise);
		submit_chain(zeros);
	}
	return 0;
}
