static volatile int sink;

static inline __attribute__((always_inline)) void inner(int value)
{
	sink = value * 3;
}
