// Spins in generated x86 code, which it names in /tmp/perf-PID.map.
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int main(void)
{
	char path[64];
	void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	memcpy(code, "\xeb\xfe", 2); // jump to itself
	sprintf(path, "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "w");
	fprintf(map, "%lx 2 jitted\n", (unsigned long)code);
	fclose(map);
	((void (*)(void))code)();
}
