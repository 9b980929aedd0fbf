// Has io_uring's workers read random bytes. submit_much asks for three times as many as submit_little.
// usage: uring SECONDS. The status is 77 if the kernel has no io_uring.
#include "ring.h"
#include <fcntl.h>

static int source;
static char buffer[1 << 18];

// The ring has one entry, and the kernel soon reuses a request's memory, so a stale cause would show.
FRAME static void read_in_worker(void)
{
	unsigned *head = (unsigned *)(completions + layout.cq_off.head), *tail = (unsigned *)(completions + layout.cq_off.tail);
	*requests = (struct io_uring_sqe){ .opcode = IORING_OP_READ, .flags = IOSQE_ASYNC, .fd = source, .addr = (unsigned long)buffer, .len = sizeof buffer };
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
	open_ring(1);
	// The order is random, so that it cannot keep step with a sampler.
	for (double end = seconds_on(CLOCK_MONOTONIC) + atof(args[1]); seconds_on(CLOCK_MONOTONIC) < end;)
		(random() % 4 ? submit_much : submit_little)();
	return 0;
}
