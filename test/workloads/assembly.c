// Spends its time in x86-64 assembly that has no unwind table and uses the frame pointer as a counter.
#include "burn.h"

void by_hand(long rounds);
__asm__(".text\n.type inner, @function\ninner:\n"
	"push %rbp\npush %r12\nsub $40, %rsp\nmov %rdi, %rbp\n"
	"1: push %rbx\npop %rbx\ndec %rbp\njz 2f\njmp 1b\n"
	"2: add $40, %rsp\npop %r12\npop %rbp\nret\n.size inner, .-inner\n"
	".type by_hand, @function\nby_hand:\n"
	"push %rbx\ncall inner\npop %rbx\nret\n.size by_hand, .-by_hand\n");

// Its frame is found through the frame pointer, which the assembly has saved.
FRAME static void caller(int size)
{
	volatile char room[size];
	room[0] = 0;
	FOR_CPU_SECONDS(0.3)
		by_hand(400000);
	room[1] = room[0];
}

int main(int count, char **args)
{
	caller(count + 8);
	return 0;
}
