// Adds and removes inotify watches. The kernel frees them in delayed work, one tick later.
// usage: watches SECONDS
#include "burn.h"
#include <sys/inotify.h>
#include <unistd.h>

FRAME static void churn_watches(double length)
{
	int group = inotify_init1(IN_NONBLOCK);
	char events[1 << 14];
	// A watch that stays keeps the folder's list of watches from being freed each time.
	check(inotify_add_watch(inotify_init(), ".", IN_DELETE_SELF) >= 0, "watch");
	for (double end = seconds_on(CLOCK_MONOTONIC) + length; seconds_on(CLOCK_MONOTONIC) < end;) {
		for (int i = 0; i < 256; i++)
			check(!inotify_rm_watch(group, inotify_add_watch(group, ".", IN_DELETE_SELF)), "watch");
		check(read(group, events, sizeof events) > 0, "events");
	}
}

int main(int count, char **args)
{
	check(count == 2, "usage");
	churn_watches(atof(args[1]));
	return 0;
}
