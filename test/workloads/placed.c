// Runs code that the loader did not put where it is.
// usage: placed moved SECONDS | placed stored FILE OFFSET...
// Built with -DREFILLED, it takes "refilled SECONDS".
// Built with -DMEMBER=NAME, it is a library with no relocations whose entry point is NAME.
#include "burn.h"

FRAME static void leaf(void) { SPIN(400000); }

#ifdef MEMBER
void MEMBER(void)
{
	leaf();
	NO_TAIL_CALL();
}
#else
#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

extern char _init[], etext[];

// Replaces the program's text by a copy in anonymous memory, as is done to get huge pages.
static void move_text(long page)
{
	char *start = (char *)((long)_init & -page);
	long size = (etext - start + page - 1) & -page;
	int all = PROT_READ | PROT_WRITE | PROT_EXEC;
	char *copy = mmap(NULL, size, all, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	check(copy != MAP_FAILED, "mmap");
	memcpy(copy, start, size);
	check(mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == start, "mremap");
	check(!mprotect(start, size, PROT_READ | PROT_EXEC), "mprotect");
}

#ifdef REFILLED
static void refill(char *start, long size);

// It has the last page of the text to itself.
FRAME __attribute__((section("last_text"), aligned(65536))) static void movable(long page, double seconds)
{
	refill((char *)movable, page);
	FOR_CPU_SECONDS(seconds) leaf();
}

// Does the same in place, as Node.js does, so that for a while the stack returns into empty memory.
FRAME static void refill(char *start, long size)
{
	char *copy = memcpy(malloc(size), start, size);
	check(mmap(start, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == start, "mmap");
	FOR_CPU_SECONDS(0.05) leaf();
	usleep(150000);
	// A large memcpy stores its first bytes last.
	memcpy(start + 16, copy + 16, size - 16);
	usleep(100000);
	memcpy(start, copy, size);
	__builtin___clear_cache(start, start + size);
}
#endif

// Maps the code of the library at an offset of a file, and returns its entry point.
static void *load(int file, long offset, long page)
{
	Elf64_Ehdr *header = mmap(NULL, page, PROT_READ, MAP_PRIVATE, file, offset);
	check(header != MAP_FAILED, "mmap");
	Elf64_Phdr *text = (Elf64_Phdr *)((char *)header + header->e_phoff);
	while (!(text->p_flags & PF_X))
		text++;
	long skip = text->p_offset % page;
	char *code = mmap(NULL, skip + text->p_filesz, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, offset + text->p_offset - skip);
	check(code != MAP_FAILED, "mmap");
	return code + skip + header->e_entry - text->p_vaddr;
}

int main(int count, char **args)
{
	long page = sysconf(_SC_PAGESIZE);
	if (!strcmp(args[1], "moved")) {
		move_text(page);
		puts("ready");
		fflush(stdout);
		FOR_CPU_SECONDS(atof(args[2])) leaf();
	}
#ifdef REFILLED
	movable(page, atof(args[2]));
#endif
	for (int i = 3; i < count; i++) {
		void (*entry)(void) = load(open(args[2], O_RDONLY), atol(args[i]), page);
		FOR_CPU_SECONDS(0.2) entry();
	}
}
#endif
