// usage: targets UID
//
// Prints the TIDs of three threads, and waits for a line. Then "changer" works as root, takes the effective UID, works on
// and ends, while "bystander" works as root. "sleeper" has that UID and sleeps from the start. Another line ends it all.
#include "burn.h"
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static pthread_barrier_t step;
static long user, tids[3];

// The C library's wrapper would change every thread.
static void become_user(void) { check(!syscall(SYS_setresuid, -1, user, -1), "setresuid"); }

static void arrive(int index, const char *name)
{
	prctl(PR_SET_NAME, name);
	tids[index] = gettid();
	pthread_barrier_wait(&step);
}

#define WORK(name) \
	FRAME static void name(void) \
	{ \
		for (int i = 0; i < 20; i++) { \
			BURN(0.004); \
			getppid(); \
			usleep(1000); \
		} \
	}
WORK(as_root)
WORK(as_user)
WORK(beside)

static void *changer(void *unused)
{
	arrive(0, "changer");
	pthread_barrier_wait(&step);
	as_root();
	become_user();
	as_user();
	return unused;
}

static void *bystander(void *unused)
{
	arrive(1, "bystander");
	pthread_barrier_wait(&step);
	beside();
	return unused;
}

static void *sleeper(void *unused)
{
	become_user();
	arrive(2, "sleeper");
	pause();
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t threads[3];
	check(argc == 2, "usage");
	user = atol(argv[1]);

	pthread_barrier_init(&step, 0, 2);
	pthread_create(&threads[2], 0, sleeper, 0);
	pthread_barrier_wait(&step);
	pthread_barrier_destroy(&step);
	pthread_barrier_init(&step, 0, 3);
	pthread_create(&threads[0], 0, changer, 0);
	pthread_create(&threads[1], 0, bystander, 0);
	pthread_barrier_wait(&step);
	printf("%ld %ld %ld\nready\n", tids[0], tids[1], tids[2]);
	fflush(stdout);

	getchar();
	pthread_barrier_wait(&step);
	pthread_join(threads[0], 0);
	pthread_join(threads[1], 0);
	puts("done");
	fflush(stdout);
	getchar();
}
