// Tests name the lines of this file and of inner.h by number.
#include "inner.h"

int count(int limit);

static inline __attribute__((always_inline)) void middle(int value)
{
	inner(value + 1);
}

__attribute__((noinline)) void outer(int value)
{
	middle(value);
}

int main(int argc, char **argv)
{
	for (int i = 0; i < argc; i++)
		if (argv[i][0] == '-')
			middle(i);
	outer(argc);
	return count(argc);
}
