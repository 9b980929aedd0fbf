// Uses CPU in known shapes.
// usage: cpu SHAPE SECONDS [DEPTH FRAME_BYTES]
#include "burn.h"
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

static double length;
static int frame_count, frame_bytes;

FRAME static void seventy(void) { SPIN(700000); }
FRAME static void thirty(void) { SPIN(300000); }

FRAME static void split(void)
{
	FOR_CPU_SECONDS(length) {
		seventy();
		thirty();
	}
}

FRAME static void leaf(void) { BURN(length); }

FRAME static void descend(int depth)
{
	volatile char room[24];
	room[0] = 0;
	depth > 1 ? descend(depth - 1) : leaf();
	room[1] = room[0];
}

// alloca makes the frame pointer the base of this frame, and leaves its pages untouched.
FRAME static void descend_wide(int depth)
{
	volatile char *room = alloca(frame_bytes);
	room[0] = 0;
	depth > 1 ? descend_wide(depth - 1) : leaf();
	room[1] = room[0];
}

FRAME static void handler(int number)
{
	(void)number;
	frame_bytes ? descend_wide(frame_count) : leaf();
	_exit(0);
}

FRAME static void interrupted(void)
{
	signal(SIGALRM, handler);
	ualarm(1000, 0);
	for (;;)
		SPIN(1000);
}

FRAME static void *worker(void *name)
{
	prctl(PR_SET_NAME, name);
	descend(3);
	return NULL;
}

FRAME static void threads(int main_leaves)
{
	pthread_t first, second;
	pthread_create(&first, NULL, worker, "first");
	pthread_create(&second, NULL, worker, "second");
	if (main_leaves)
		pthread_exit(NULL);
	pthread_join(first, NULL);
	pthread_join(second, NULL);
}

FRAME static void tell_time(void)
{
	FOR_CPU_SECONDS(length)
		for (int i = 0; i < 10000; i++)
			seconds_on(CLOCK_MONOTONIC);
}

static inline __attribute__((always_inline)) void inlined_inner(void) { BURN(length); }
static inline __attribute__((always_inline)) void inlined_outer(void) { inlined_inner(); }
FRAME static void inlining(void) { inlined_outer(); }

// On x86-64 the rules for a realigned frame are DWARF expressions.
FRAME static void realigned(int size)
{
	_Alignas(64) volatile char aligned[64];
	volatile char sized[size];
	aligned[0] = sized[0] = 0;
	frame_bytes ? descend_wide(frame_count) : leaf();
	aligned[1] = sized[0];
}

int main(int count, char **args)
{
	check(count >= 3, "usage");
	const char *shape = args[1];
	length = atof(args[2]);
	frame_count = count > 3 ? atoi(args[3]) : 1;
	frame_bytes = count > 4 ? atoi(args[4]) : 0;

	if (!strcmp(shape, "split"))
		split();
	else if (!strcmp(shape, "deep"))
		(frame_bytes ? descend_wide : descend)(frame_count);
	else if (!strcmp(shape, "signal"))
		interrupted();
	else if (!strcmp(shape, "threads") || !strcmp(shape, "orphans"))
		threads(shape[0] == 'o');
	else if (!strcmp(shape, "vdso"))
		tell_time();
	else if (!strcmp(shape, "inline"))
		inlining();
	else if (!strcmp(shape, "realign"))
		realigned(count);
	else
		check(0, shape);
	printf("%f\n", seconds_on(CLOCK_PROCESS_CPUTIME_ID));
	return 0;
}
