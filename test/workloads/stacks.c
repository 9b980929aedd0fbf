// Runs on stacks that are not the thread's own, and in code that was copied or generated.
#include "burn.h"
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { STACK_SIZE = 1 << 16, PAGE = 4096 };

FRAME static void leaf(void) { SPIN(400000); }

FRAME static void handler(int signal)
{
	signal == SIGUSR1 ? (void)raise(SIGUSR2) : leaf();
	NO_TAIL_CALL();
}

FRAME static void on_signal_stack(void)
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = SA_ONSTACK };
	check(!sigaltstack(&(stack_t){ .ss_sp = malloc(STACK_SIZE), .ss_size = STACK_SIZE }, NULL), "sigaltstack");
	check(!sigaction(SIGUSR1, &action, NULL) && !sigaction(SIGUSR2, &action, NULL), "sigaction");
	FOR_CPU_SECONDS(0.8) raise(SIGUSR1);
}

FRAME static void fiber(void) { FOR_CPU_SECONDS(0.3) leaf(); }

// The array's size makes this function keep a frame pointer, so that there is a chain of them, which skips the wide frame.
FRAME static void linked(int depth)
{
	volatile char sized[depth + 1];
	sized[0] = 0;
	depth ? linked(depth - 1) : leaf();
	NO_TAIL_CALL();
}

FRAME static void wide_fiber(void)
{
	volatile char wide[PAGE + PAGE / 2];
	wide[0] = 0;
	FOR_CPU_SECONDS(0.3 + wide[0]) linked(4);
}

FRAME static void in_fiber(void (*entry)(void))
{
	static ucontext_t home, away;
	getcontext(&away);
	away.uc_stack = (stack_t){ .ss_sp = malloc(STACK_SIZE), .ss_size = STACK_SIZE };
	away.uc_link = &home;
	makecontext(&away, entry, 0);
	swapcontext(&home, &away);
}

FRAME static void below_huge_frame(void)
{
	volatile char huge[600 << 10];
	huge[0] = 0;
	FOR_CPU_SECONDS(0.4 + huge[0]) leaf();
}

// The array's size makes this function keep a frame pointer, which the generated code may leave as it is.
FRAME static void call_generated(const char *code, size_t size)
{
	volatile char sized[size];
	void *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	check(page != MAP_FAILED, "mmap");
	memcpy(page, code, size);
	sized[0] = 0;
	FOR_CPU_SECONDS(0.3 + sized[0]) ((void (*)(void (*)(void)))page)(leaf);
}

int main(int count, char **args)
{
	check(count == 2, "usage: stacks MODE");
	if (!strcmp(args[1], "signal"))
		on_signal_stack();
	if (!strcmp(args[1], "fiber"))
		in_fiber(fiber);
	if (!strcmp(args[1], "wide"))
		in_fiber(wide_fiber);
	if (!strcmp(args[1], "huge"))
		below_huge_frame();
	if (!strcmp(args[1], "framed")) // push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret
		call_generated("\x55\x48\x89\xe5\xff\xd7\x5d\xc3", 6 + count);
	if (!strcmp(args[1], "frameless")) // push %rax; call *%rdi; pop %rax; ret
		call_generated("\x50\xff\xd7\x58\xc3", 3 + count);
	NO_TAIL_CALL();
}
