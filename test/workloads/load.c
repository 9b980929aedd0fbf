// A steady load for benchmarks. It prints the work done for each second of its own CPU time.
// usage: load SECONDS PROCESSES DEPTH FORKS [ROUNDS]
// With ROUNDS, each process ends after that many, and it prints the work done for each second on the clock.
// Each stack has DEPTH frames, of which FORKS are chosen at random, so there are 2^FORKS distinct stacks.
// Two processes are always busy. More share about 70% of two CPUs, sleeping in between.
#include "burn.h"
#include <limits.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static void left(int depth, unsigned long turns), right(int depth, unsigned long turns);

FRAME static void leaf(void)
{
	static unsigned long state = 1;
	for (int i = 0; i < 200000; i++)
		state = state * 6364136223846793005 + (state >> 29);
}

#define STEP(name)                                                              \
	FRAME static void name(int depth, unsigned long turns)                  \
	{                                                                       \
		volatile char room[40];                                         \
		room[0] = 0;                                                    \
		depth ? (turns & 1 ? right : left)(depth - 1, turns / 2) : leaf(); \
		room[1] = room[0];                                              \
	}
STEP(left)
STEP(right)

int main(int count, char **args)
{
	check(count == 5 || count == 6, "usage");
	double start = seconds_on(CLOCK_MONOTONIC), end = start + atof(args[1]);
	long limit = count == 6 ? atol(args[5]) : LONG_MAX;
	int processes = atoi(args[2]), depth = atoi(args[3]), forks = atoi(args[4]);
	long *rounds = mmap(NULL, sizeof *rounds, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	for (int i = 0; i < processes; i++) {
		if (fork())
			continue;
		long done = 0;
		for (srandom(i); seconds_on(CLOCK_MONOTONIC) < end && done < limit;) {
			for (int n = 0; n < 4; n++, done++)
				left(depth, random() & ((1UL << forks) - 1));
			if (processes > 2)
				usleep(random() % (processes * 1000));
		}
		__atomic_fetch_add(rounds, done, __ATOMIC_RELAXED);
		return 0;
	}
	while (wait(NULL) > 0)
		;
	struct rusage used;
	getrusage(RUSAGE_CHILDREN, &used);
	double cpu = used.ru_utime.tv_sec + used.ru_stime.tv_sec + (used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6;
	printf("%f\n", *rounds / (count == 6 ? seconds_on(CLOCK_MONOTONIC) - start : cpu));
	return 0;
}
