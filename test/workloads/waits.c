// Waits in known ways, and prints how long by its own clocks.
// The jobs sleeps and pipe print the waits of their parts, then the first thread's time off the CPU.
// Every job ends with the wall time and that thread's CPU clock.
#include "burn.h"
#include <linux/perf_event.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int task_clock;

static void open_task_clock(void)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE, .size = sizeof attr, .config = PERF_COUNT_SW_TASK_CLOCK };
	task_clock = syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
	check(task_clock >= 0, "task clock");
}

// A clock that runs only while the first thread is off the CPU. The task clock runs from switch-in to switch-out.
// The thread CPU clock would not do, since it stops while a hypervisor steals the CPU, and that is no wait.
static double seconds_off_cpu(void)
{
	unsigned long long running;
	check(read(task_clock, &running, sizeof running) == sizeof running, "task clock");
	return seconds_on(CLOCK_MONOTONIC) - running / 1e9;
}

FRAME static double long_sleeps(int count)
{
	double start = seconds_off_cpu();
	while (count--)
		usleep(500000);
	return seconds_off_cpu() - start;
}

FRAME static double short_sleeps(int count)
{
	double start = seconds_off_cpu();
	while (count--)
		usleep(1000);
	return seconds_off_cpu() - start;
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

// A slow exchange waits in poll, so that its kernel stack alone tells it from a quick one that was held up.
FRAME static void exchange(char slow)
{
	check(write(there[1], &slow, 1) == 1, "write");
	if (slow)
		poll(&(struct pollfd){ .fd = back[0], .events = POLLIN }, 1, -1);
	check(read(back[0], &slow, 1) == 1, "read");
}

FRAME static void quick_exchanges(void)
{
	for (double end = seconds_on(CLOCK_MONOTONIC) + 0.5; seconds_on(CLOCK_MONOTONIC) < end;)
		exchange(0);
}

FRAME static double slow_exchange(void)
{
	double start = seconds_off_cpu();
	exchange(1);
	return seconds_off_cpu() - start;
}

// Far more waits than are captured, with a few long ones among them. Returns the length of the long ones.
static double ping_pong(void)
{
	double slow = 0;
	pthread_t other;
	check(!pipe(there) && !pipe(back), "pipe");
	pthread_create(&other, NULL, echo, NULL);
	for (int i = 0; i < 3; i++) {
		quick_exchanges();
		slow += slow_exchange();
	}
	return slow;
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
		open_task_clock();
		double before = seconds_off_cpu();
		printf("%f ", long_sleeps(3));
		printf("%f ", short_sleeps(500));
		compute();
		printf("%f ", seconds_off_cpu() - before);
	} else if (!strcmp(args[1], "mutex")) {
		pthread_t other;
		pthread_create(&other, NULL, fight, NULL);
		fight(NULL);
		pthread_join(other, NULL);
	} else if (!strcmp(args[1], "pipe")) {
		open_task_clock();
		double before = seconds_off_cpu();
		printf("%f ", ping_pong());
		printf("%f ", seconds_off_cpu() - before);
	} else {
		hang();
	}
	printf("%f %f\n", seconds_on(CLOCK_MONOTONIC) - start, seconds_on(CLOCK_THREAD_CPUTIME_ID));
	return 0;
}
