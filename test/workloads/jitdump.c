// Runs two generated x86 functions in turn at one address. With an argument, it names them in a jitdump, which it writes only at its end.
#include "burn.h"
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// push rbp; mov rbp, rsp; then nop, nop, dec edi in a loop; pop rbp; ret
static const unsigned char spin[] = { 0x55, 0x48, 0x89, 0xe5, 0x90, 0x90, 0xff, 0xcf, 0x75, 0xfa, 0x5d, 0xc3 };

static void announce(FILE *dump, void *code, const char *name)
{
	uint64_t size = 56 + strlen(name) + 1 + sizeof spin, time = seconds_on(CLOCK_MONOTONIC) * 1e9;
	uint64_t record[] = { size << 32, time, getpid(), (uint64_t)code, (uint64_t)code, sizeof spin, 0 };
	fwrite(record, sizeof record, 1, dump);
	fwrite(name, strlen(name) + 1, 1, dump);
	fwrite(spin, sizeof spin, 1, dump);
}

FRAME void call_first(void (*code)(int)) { FOR_CPU_SECONDS(0.2) code(400000); }
FRAME void call_second(void (*code)(int)) { FOR_CPU_SECONDS(0.2) code(400000); }

int main(int argc, char **argv)
{
	char path[32];
	sprintf(path, "jit-%d.dump", getpid());
	FILE *dump = fopen(path, "w+");
	check(dump != NULL, path);
	uint64_t header[] = { 0x14a695444, 40, (uint64_t)getpid() << 32, 0, 0 };
	fwrite(header, sizeof header, 1, dump);
	check(argc == 1 || mmap(0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) != MAP_FAILED, "mmap");

	void *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	check(code != MAP_FAILED, "mmap");
	memcpy(code, spin, sizeof spin);
	announce(dump, code, "first");
	call_first(code);
	usleep(50000);
	announce(dump, code, "second");
	call_second(code);
	return fclose(dump);
}
