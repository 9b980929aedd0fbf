// Spins and then sleeps at the end of each of some call chains, which are the same in every run.
// The thread's name says which chain it is in.
// usage: chains CHAINS ROUNDS
#include "burn.h"
#include <alloca.h>
#include <signal.h>
#include <sys/prctl.h>

typedef void frame_kind(int depth);
static frame_kind *choose(int depth);

static unsigned seed;
static int with_handover, depth_at_signal;

// A linear congruential generator, whose high bits are the better ones.
static unsigned draw(unsigned limit)
{
	seed = seed * 1664525 + 1013904223;
	return (seed >> 16) % limit;
}

FRAME static void spin(void) { SPIN(2000000); }

FRAME static void nap(void)
{
	nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
	NO_TAIL_CALL();
}

FRAME static void chain_end(int depth)
{
	(void)depth;
	spin();
	nap();
	NO_TAIL_CALL();
}

#define GO_ON(depth) \
	choose(depth)(depth - 1); \
	NO_TAIL_CALL()

#define FIXED_FRAME(name, bytes) \
	FRAME static void name(int depth) \
	{ \
		volatile char room[bytes]; \
		room[0] = 0; \
		GO_ON(depth); \
		room[1] = room[0]; \
	}

FIXED_FRAME(small, 8)
FIXED_FRAME(medium, 1000)
FIXED_FRAME(over_a_page, 4200)

FRAME static void bare(int depth) { GO_ON(depth); }

// alloca makes the frame pointer the base of this frame.
FRAME static void sized(int depth)
{
	volatile char *room = alloca(16 + draw(600));
	room[0] = 0;
	GO_ON(depth);
	room[1] = room[0];
}

// Values that outlive the call fill the callee-saved registers, and so the frame pointer if it is free.
FRAME static void saves_registers(int depth)
{
	volatile long source = depth;
	long a = source, b = source, c = source, d = source, e = source, f = source, g = source;
	GO_ON(depth);
	source = a, source = b, source = c, source = d, source = e, source = f, source = g;
}

// The stack pointer differs between this function's two call sites, since one call passes arguments on the stack.
FRAME static void many_arguments(int depth, long a, long b, long c, long d, long e, long f, long g, long h, long i)
{
	volatile long sum = a + b + c + d + e + f + g + h + i;
	GO_ON(depth);
	sum = sum + 1;
}

FRAME static void two_call_sites(int depth)
{
	if (draw(2))
		many_arguments(depth, seed, seed, seed, seed, seed, seed, seed, seed, seed);
	else
		bare(depth);
	NO_TAIL_CALL();
}

static void handler(int number)
{
	(void)number;
	GO_ON(depth_at_signal);
}

// The BPF unwinder stops at a signal frame, and the Go unwinder goes on from there.
FRAME static void signalled(int depth)
{
	depth_at_signal = depth;
	raise(SIGUSR1);
	NO_TAIL_CALL();
}

static frame_kind *choose(int depth)
{
	static frame_kind *const kinds[] = {small, medium, over_a_page, bare, sized, saves_registers, two_call_sites};
	if (depth == 0)
		return chain_end;
	if (depth == 3 && with_handover)
		return signalled;
	return kinds[draw(sizeof kinds / sizeof *kinds)];
}

int main(int count, char **args)
{
	check(count == 3, "usage");
	int chains = atoi(args[1]), rounds = atoi(args[2]);
	signal(SIGUSR1, handler);
	for (int i = 0; i < chains * rounds; i++) {
		char name[16];
		int chain = i % chains;
		snprintf(name, sizeof name, "chain-%d", chain % 1000);
		prctl(PR_SET_NAME, name);
		seed = chain;
		with_handover = chain % 8 == 7;
		bare(4 + chain);
	}
	return 0;
}
