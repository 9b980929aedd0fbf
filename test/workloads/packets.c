// Sends bursts of datagrams to the discard port of loopback until it is killed.
#include "burn.h"
#include <netinet/in.h>
#include <unistd.h>

int main(void)
{
	struct sockaddr_in discard = { .sin_family = AF_INET, .sin_port = htons(9), .sin_addr = { htonl(INADDR_LOOPBACK) } };
	int sender = socket(AF_INET, SOCK_DGRAM, 0);
	check(sender >= 0, "socket");
	puts("sending");
	fflush(stdout);
	for (long sent = 1;; sent++) {
		sendto(sender, "x", 1, 0, (struct sockaddr *)&discard, sizeof discard);
		if (sent % 16 == 0)
			usleep(500);
	}
}
