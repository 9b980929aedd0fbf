// What every workload needs: a clock, and a way to use CPU without leaving the calling function.
#pragma once
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

// Keeps a function as it is written: not inlined, cloned or merged with its twin.
#ifdef __clang__
#define FRAME __attribute__((noinline))
#else
#define FRAME __attribute__((noipa))
#endif

// Keeps a call from becoming a jump, which would take its caller off the stack.
#define NO_TAIL_CALL() __asm__ volatile("")

static inline double seconds_on(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

#define FOR_CPU_SECONDS(length) \
	for (double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + (length); seconds_on(CLOCK_THREAD_CPUTIME_ID) < end;)

#define SPIN(rounds) \
	for (long round = (rounds); round > 0; round--) \
	__asm__ volatile("")

#define BURN(length) FOR_CPU_SECONDS(length) SPIN(400000)

static inline void check(int ok, const char *what)
{
	if (!ok) {
		perror(what);
		exit(99);
	}
}
