// Runs code that the loader did not put where it is.
// usage: placed moved SECONDS | placed stored FILE OFFSET...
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
	for (int i = 3; i < count; i++) {
		void (*entry)(void) = load(open(args[2], O_RDONLY), atol(args[i]), page);
		FOR_CPU_SECONDS(0.2) entry();
	}
}
#endif
