// Runs a command as the user nobody, with only the capabilities whose numbers are listed.
// usage: limited 39,38 COMMAND...
#include "burn.h"
#include <linux/capability.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int count, char **args)
{
	check(count >= 3, "usage");
	unsigned long long wanted = 0;
	for (char *number = strtok(args[1], ","); number; number = strtok(NULL, ","))
		wanted |= 1ULL << atoi(number);

	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct sets[2] = { { wanted, wanted, wanted }, { wanted >> 32, wanted >> 32, wanted >> 32 } };
	check(!prctl(PR_SET_KEEPCAPS, 1) && !setgid(65534) && !setuid(65534) && !syscall(SYS_capset, &header, sets), "drop privileges");
	for (int capability = 0; capability < 64; capability++)
		if (wanted >> capability & 1)
			check(!prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0, 0), "keep a capability");
	check(!execvp(args[2], args + 2), args[2]);
}
