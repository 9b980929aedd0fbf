// Spins for ever in the PLT stub of getpid, by pointing the stub's slot at the stub.
#include "burn.h"
#include <sys/mman.h>
#include <unistd.h>

int main(void)
{
	unsigned char *stub, *slot;
#ifdef __x86_64__
	__asm__("lea getpid@PLT(%%rip), %0" : "=r"(stub));
	unsigned char *jump = stub;
	while (jump[0] != 0xff || jump[1] != 0x25)
		jump++;
	slot = jump + 6 + *(int *)(jump + 2);
#else
#error "this workload reads x86 code"
#endif
	check(!mprotect((void *)((long)slot & -4096L), 4096, PROT_READ | PROT_WRITE), "mprotect");
	*(void *volatile *)slot = stub;
	getpid();
	return 1;
}
