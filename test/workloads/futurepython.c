// Exports what a release of Python that kprof does not know would, and spins for 50 ms.
#include <time.h>

const unsigned long Py_Version = 0x036300f0;
char _PyRuntime[4096] = "xdebugpy";

__attribute__((noinline)) void _PyEval_EvalFrameDefault(void)
{
	while (clock() < CLOCKS_PER_SEC / 20)
		for (volatile int i = 0; i < 10000; i++)
			;
}

int main(void)
{
	_PyEval_EvalFrameDefault();
	return 0;
}
