// Uses a little CPU for ever, and moves to code that it has not run before at SIGUSR1.
// Once it has printed "ready" it needs no page of its file but the code, so it runs on when its file system stalls.
#include "burn.h"
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

static volatile sig_atomic_t moved;
static volatile long pause_nanoseconds = 30000000;

static void move(int number) { moved = number; }

FRAME static void before_signal(void) { SPIN(300000); }

// The alignment keeps this function out of the blocks of code whose unwind rules kprof has already read.
FRAME __attribute__((aligned(4096))) static void after_signal(void) { SPIN(3000000); }

int main(void)
{
	signal(SIGUSR1, move);
	check(!mlockall(MCL_CURRENT), "read every page");
	check(write(1, "ready\n", 6) == 6, "write");
	for (;;) {
		moved ? after_signal() : before_signal();
		nanosleep(&(struct timespec){.tv_nsec = pause_nanoseconds}, NULL);
	}
}
