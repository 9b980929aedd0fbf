// Stalls three times for 60 ms, among thousands of short waits.
// For each stall it prints when it began, in nanoseconds since 1970, and its length in nanoseconds.
// An argument gives the seconds between two stalls, which are otherwise 1.
#include "burn.h"
#include <unistd.h>

static long long nanoseconds_on(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

FRAME static void await_request(void)
{
	usleep(200);
	NO_TAIL_CALL();
}

FRAME static void answer_request(void) { SPIN(100000); }

FRAME static void serve_requests(double seconds)
{
	for (double end = seconds_on(CLOCK_MONOTONIC) + seconds; seconds_on(CLOCK_MONOTONIC) < end;) {
		await_request();
		answer_request();
	}
}

FRAME static void culprit(void)
{
	long long start = nanoseconds_on(CLOCK_REALTIME);
	usleep(60000);
	printf("%lld %lld\n", start, nanoseconds_on(CLOCK_REALTIME) - start);
}

int main(int count, char **args)
{
	double gap = count > 1 ? atof(args[1]) : 1;
	for (int i = 0; i < 3; i++) {
		serve_requests(gap);
		culprit();
	}
	serve_requests(gap / 2);
	return 0;
}
