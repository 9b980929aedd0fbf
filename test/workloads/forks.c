// Forks until it is killed.
// "storm" forks as fast as it can. "urgent" wakes often at real-time priority, and so forks in the middle of another's fork.
// usage: forks storm|urgent
#include "burn.h"
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

int main(int count, char **args)
{
	check(count == 2, "usage");
	int urgent = !strcmp(args[1], "urgent");
	if (urgent)
		check(!sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 }), "sched_setscheduler");
	// The kernel then reaps the children.
	signal(SIGCHLD, SIG_IGN);

	for (;;) {
		if (urgent)
			usleep(500 + rand() % 1000);
		if (!vfork()) {
			// A wait puts even the shortest life in an off-CPU profile.
			if (urgent)
				usleep(300);
			_exit(0);
		}
	}
}
