// Calls one chain of functions over and over, and prints its own registers and stack at each new
// address that a timer finds it at. It needs no C library, so that the fixtures stay small.
typedef unsigned long word;

#ifdef __x86_64__
enum { WRITE = 1, SIGACTION = 13, SETITIMER = 38, GETPID = 39, EXIT = 60, KILL = 62, SIGALTSTACK = 131 };
enum { FIRST_REGISTER = 5, REGISTERS = 17, SP = 15, PC = 16 };
__asm__(".text\n.globl _start\n.type _start, @function\n_start: .cfi_startproc\n.cfi_undefined rip\n"
	"mov %rsp, %rdi\ncall run\n.cfi_endproc\n.size _start, .-_start\n"
	"nop\n.type sigreturn, @function\nsigreturn: mov $15, %rax\nsyscall\n.size sigreturn, .-sigreturn\n"
	".type call_kernel, @function\ncall_kernel: .cfi_startproc\nmov %rcx, %rax\nmov $8, %r10\nsyscall\nret\n"
	".cfi_endproc\n.size call_kernel, .-call_kernel\n");
#else
enum { WRITE = 64, SIGACTION = 134, SETITIMER = 103, GETPID = 172, EXIT = 93, KILL = 129, SIGALTSTACK = 132 };
enum { FIRST_REGISTER = 23, REGISTERS = 33, SP = 31, PC = 32 };
__asm__(".text\n.globl _start\n.type _start, @function\n_start: .cfi_startproc\n.cfi_undefined x30\n"
	"mov x0, sp\nbl run\n.cfi_endproc\n.size _start, .-_start\n"
	"nop\n.type sigreturn, @function\nsigreturn: mov x8, 139\nsvc 0\n.size sigreturn, .-sigreturn\n"
	".type call_kernel, @function\ncall_kernel: .cfi_startproc\nmov x8, x3\nmov x3, 8\nsvc 0\nret\n"
	".cfi_endproc\n.size call_kernel, .-call_kernel\n");
#endif

word call_kernel(word a, word b, word c, word number);
void sigreturn(void);

#define FRAME __attribute__((noipa))

static volatile word sink, ticks;
static word stack_top;

FRAME static void leaf(void) { sink++; }

FRAME static void saves_registers(word a, word b, word c)
{
	leaf();
	sink += a * b;
	leaf();
	sink += c;
}

FRAME static void sized_frame(word size)
{
	_Alignas(64) volatile char aligned[64];
	volatile char sized[size];
	aligned[0] = sized[0] = 1;
	saves_registers(size, sink, ticks);
	sink += aligned[0] + sized[0];
}

FRAME static void handler(void)
{
	for (int i = 0; i < 20; i++)
		sized_frame(24);
}

static void dump(int signal, void *info, word *context)
{
	static char seen[1 << 13];
	word *regs = context + FIRST_REGISTER, header[2] = { regs[SP] - 128, stack_top - regs[SP] + 128 };

	ticks++;
	if (seen[regs[PC] % sizeof seen]++)
		return (void)(seen[regs[PC] % sizeof seen] = 1);
	call_kernel(1, (word)regs, REGISTERS * sizeof(word), WRITE);
	call_kernel(1, (word)header, sizeof header, WRITE);
	call_kernel(1, header[0], header[1], WRITE);
}

FRAME void run(word top)
{
	enum { SIGUSR1 = 10, SIGALRM = 14, WITH_INFO = 4, WITH_RESTORER = 0x4000000, ON_OWN_STACK = 0x8000000 };
	static word own_stack[8192];
	word stack[] = { (word)own_stack, 0, sizeof own_stack }, timer[] = { 0, 200, 0, 200 };
	word on_tick[] = { (word)dump, WITH_INFO | WITH_RESTORER | ON_OWN_STACK, (word)sigreturn, -1 };
	word on_request[] = { (word)handler, WITH_INFO | WITH_RESTORER, (word)sigreturn, 0 };

	stack_top = top;
	call_kernel((word)stack, 0, 0, SIGALTSTACK);
	call_kernel(SIGALRM, (word)on_tick, 0, SIGACTION);
	call_kernel(SIGUSR1, (word)on_request, 0, SIGACTION);
	call_kernel(0, (word)timer, 0, SETITIMER);
	while (ticks < 20000)
		call_kernel(call_kernel(0, 0, 0, GETPID), SIGUSR1, 0, KILL);
	call_kernel(0, 0, 0, EXIT);
}
