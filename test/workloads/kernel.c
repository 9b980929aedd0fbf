// Makes the kernel work in known places.
// usage: kernel files|device SECONDS PATH, kernel network SECONDS, or kernel faults PAGES
#include "burn.h"
#include <fcntl.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static _Alignas(4096) char block[1 << 16];

FRAME static void churn_files(double length)
{
	for (double end = seconds_on(CLOCK_MONOTONIC) + length; seconds_on(CLOCK_MONOTONIC) < end;) {
		int file = open("churn", O_CREAT | O_WRONLY, 0600);
		check(file >= 0 && write(file, block, 4096) > 0, "write");
		close(file);
		unlink("churn");
	}
}

FRAME static void write_device(double length, const char *path)
{
	int device = open(path, O_WRONLY | O_DIRECT);
	for (double end = seconds_on(CLOCK_MONOTONIC) + length; seconds_on(CLOCK_MONOTONIC) < end;)
		check(pwrite(device, block, sizeof block, 0) > 0, path);
}

// Sends datagrams to itself over loopback, in bursts of random length with pauses between them.
FRAME static void send_datagrams(double length)
{
	struct sockaddr_in own = { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof own;
	int self = socket(AF_INET, SOCK_DGRAM, 0);
	check(!bind(self, (void *)&own, size) && !getsockname(self, (void *)&own, &size) && !connect(self, (void *)&own, size), "socket");
	for (double end = seconds_on(CLOCK_MONOTONIC) + length; seconds_on(CLOCK_MONOTONIC) < end; usleep(random() % 10000))
		for (int left = random() % 1000; left; left--)
			check(write(self, block, 1024) > 0 && read(self, block, 1024) > 0, "datagram");
}

FRAME static void touch_pages(long pages)
{
	long size = sysconf(_SC_PAGESIZE);
	volatile char *memory = mmap(NULL, pages * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise((void *)memory, pages * size, MADV_NOHUGEPAGE);
	for (long i = 0; i < pages; i++)
		memory[i * size] = 1;
}

int main(int count, char **args)
{
	check(count >= 3, "usage");
	if (!strcmp(args[1], "files")) {
		check(!chdir(args[3]), args[3]);
		churn_files(atof(args[2]));
	} else if (!strcmp(args[1], "device")) {
		write_device(atof(args[2]), args[3]);
	} else if (!strcmp(args[1], "network")) {
		send_datagrams(atof(args[2]));
	} else {
		touch_pages(atol(args[2]));
	}
	return 0;
}
