// A 32-bit program that needs no 32-bit C library.
__attribute__((noipa)) static void spin32(void)
{
	for (unsigned round = 1000000000; round > 0; round--)
		__asm__ volatile("");
}

void _start(void)
{
	spin32();
	__asm__ volatile("int $0x80" : : "a"(1), "b"(0));
}
