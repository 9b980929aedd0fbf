// Waits that known code ends.
// usage: wakers pipe|timer WAITS, or wakers mutex SECONDS
// The job mutex prints how many long stalls were behind the rare holder, and how many were not.
#include "burn.h"
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static double deadline;
static int bell[2], waits_left;

static int has_time(void) { return seconds_on(CLOCK_MONOTONIC) < deadline; }

static void start(void *(*function)(void *), char *name)
{
	pthread_t thread;
	check(!pthread_create(&thread, NULL, function, name), name);
}

FRAME static void *ring_bell(void *name)
{
	prctl(PR_SET_NAME, name);
	while (waits_left--) {
		usleep(10000);
		check(write(bell[1], "", 1) == 1, "write");
	}
	close(bell[1]);
	return NULL;
}

FRAME static void await_bell(void)
{
	for (char byte; read(bell[0], &byte, 1) == 1;)
		continue;
}

FRAME static void *stay_busy(void *name)
{
	prctl(PR_SET_NAME, name);
	for (;;)
		SPIN(100000);
	return NULL;
}

FRAME static void nap(void)
{
	while (waits_left--)
		usleep(10000);
}

static void stay_on_this_cpu(void)
{
	cpu_set_t one = {};
	CPU_SET(sched_getcpu(), &one);
	check(!sched_setaffinity(0, sizeof one, &one), "affinity");
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static atomic_int long_holds;

FRAME static void *hold_long(void *name)
{
	prctl(PR_SET_NAME, name);
	for (usleep(200000); has_time(); usleep(1950000)) {
		pthread_mutex_lock(&mutex);
		usleep(50000);
		long_holds++;
		pthread_mutex_unlock(&mutex);
	}
	return NULL;
}

// This thread never queues for the mutex. If it did, it could be woken first and then end the long stall itself.
FRAME static void *hold_briefly(void *name)
{
	prctl(PR_SET_NAME, name);
	for (; has_time(); usleep(500)) {
		if (!pthread_mutex_trylock(&mutex)) {
			usleep(300);
			pthread_mutex_unlock(&mutex);
		}
	}
	return NULL;
}

FRAME static void need_mutex(void)
{
	int behind_rare = 0, others = 0;
	for (; has_time(); usleep(500)) {
		int holds = long_holds;
		double since = seconds_on(CLOCK_MONOTONIC);
		pthread_mutex_lock(&mutex);
		pthread_mutex_unlock(&mutex);
		if (seconds_on(CLOCK_MONOTONIC) - since > 0.02)
			++*(holds != long_holds ? &behind_rare : &others);
	}
	printf("%d %d\n", behind_rare, others);
}

int main(int count, char **args)
{
	check(count == 3, "usage");
	waits_left = atoi(args[2]);
	if (!strcmp(args[1], "pipe")) {
		check(!pipe(bell), "pipe");
		start(ring_bell, "ringer");
		await_bell();
	} else if (!strcmp(args[1], "timer")) {
		stay_on_this_cpu();
		start(stay_busy, "busy");
		nap();
	} else {
		deadline = seconds_on(CLOCK_MONOTONIC) + atof(args[2]);
		start(hold_long, "rare");
		start(hold_briefly, "frequent");
		need_mutex();
	}
	return 0;
}
