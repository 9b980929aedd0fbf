// Sends bursts of UDP packets over loopback to a socket of its own, which reads none.
// usage: bursts SECONDS PAUSE_MICROSECONDS
#include "burn.h"
#include <netinet/in.h>
#include <unistd.h>

enum { BURST = 32 };

int main(int count, char **args)
{
	check(count == 3, "usage");
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	struct sockaddr *generic = (struct sockaddr *)&address;
	socklen_t size = sizeof address;
	int own = socket(AF_INET, SOCK_DGRAM, 0);
	check(!bind(own, generic, size) && !getsockname(own, generic, &size) && !connect(own, generic, size), "socket");

	for (double end = seconds_on(CLOCK_MONOTONIC) + atof(args[1]); seconds_on(CLOCK_MONOTONIC) < end;) {
		for (int i = 0; i < BURST; i++)
			check(write(own, "x", 1) == 1, "write");
		usleep(atoi(args[2]));
	}
	return 0;
}
