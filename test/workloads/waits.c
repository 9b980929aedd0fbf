// Waits in known ways, and prints how long by its own clock.
#include "burn.h"
#include <pthread.h>
#include <string.h>
#include <unistd.h>

FRAME static double long_sleeps(int count)
{
	double start = seconds_on(CLOCK_MONOTONIC);
	while (count--)
		usleep(500000);
	return seconds_on(CLOCK_MONOTONIC) - start;
}

FRAME static double short_sleeps(int count)
{
	double start = seconds_on(CLOCK_MONOTONIC);
	while (count--)
		usleep(1000);
	return seconds_on(CLOCK_MONOTONIC) - start;
}

FRAME static void compute(void) { BURN(0.5); }

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

FRAME static void take_lock(void)
{
	pthread_mutex_lock(&mutex);
	NO_TAIL_CALL();
}

FRAME static void *fight(void *unused)
{
	for (int i = 0; i < 200; i++) {
		take_lock();
		BURN(0.002);
		pthread_mutex_unlock(&mutex);
		usleep(50);
	}
	return unused;
}

static int there[2], back[2];

FRAME static void *echo(void *unused)
{
	for (char byte; read(there[0], &byte, 1) == 1;) {
		if (byte)
			usleep(200000);
		check(write(back[1], &byte, 1) == 1, "write");
	}
	return unused;
}

FRAME static void exchange(char slow)
{
	check(write(there[1], &slow, 1) == 1 && read(back[0], &slow, 1) == 1, "exchange");
}

FRAME static void quick_exchanges(void)
{
	for (double end = seconds_on(CLOCK_MONOTONIC) + 0.5; seconds_on(CLOCK_MONOTONIC) < end;)
		exchange(0);
}

FRAME static void slow_exchange(void)
{
	exchange(1);
	NO_TAIL_CALL();
}

// Far more waits than are captured, with a few long ones among them.
static void ping_pong(void)
{
	pthread_t other;
	check(!pipe(there) && !pipe(back), "pipe");
	pthread_create(&other, NULL, echo, NULL);
	for (int i = 0; i < 3; i++) {
		quick_exchanges();
		slow_exchange();
	}
}

FRAME static void hang(void)
{
	puts("hanging");
	fflush(stdout);
	pause();
	NO_TAIL_CALL();
}

int main(int count, char **args)
{
	check(count == 2, "usage");
	double start = seconds_on(CLOCK_MONOTONIC);
	if (!strcmp(args[1], "sleeps")) {
		printf("%f ", long_sleeps(3));
		printf("%f ", short_sleeps(500));
		compute();
	} else if (!strcmp(args[1], "mutex")) {
		pthread_t other;
		pthread_create(&other, NULL, fight, NULL);
		fight(NULL);
		pthread_join(other, NULL);
	} else if (!strcmp(args[1], "pipe")) {
		ping_pong();
		printf("%f ", seconds_on(CLOCK_THREAD_CPUTIME_ID));
	} else {
		hang();
	}
	printf("%f\n", seconds_on(CLOCK_MONOTONIC) - start);
	return 0;
}
