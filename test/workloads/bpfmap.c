// Looks up large values of a BPF map, during which the kernel runs no sampling program. Prints its CPU seconds.
// usage: bpfmap SECONDS
#include "burn.h"
#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { ENTRIES = 512 };
static char value[32 << 10];

FRAME static void look_up(int map, double length)
{
	FOR_CPU_SECONDS(length)
		for (unsigned key = 0; key < ENTRIES; key++) {
			union bpf_attr request = { .map_fd = map, .key = (unsigned long)&key, .value = (unsigned long)value };
			check(!syscall(SYS_bpf, BPF_MAP_LOOKUP_ELEM, &request, sizeof request), "look-up");
		}
}

int main(int count, char **args)
{
	check(count == 2, "usage");
	union bpf_attr request = { .map_type = BPF_MAP_TYPE_ARRAY, .key_size = 4, .value_size = sizeof value, .max_entries = ENTRIES };
	int map = syscall(SYS_bpf, BPF_MAP_CREATE, &request, sizeof request);
	check(map >= 0, "map");
	look_up(map, atof(args[1]));
	printf("%f\n", seconds_on(CLOCK_PROCESS_CPUTIME_ID));
	return 0;
}
