// Code for annotate's tests, which build it with no C library and never run it. STEP makes another build of the same size.
volatile long counter;

static inline __attribute__((always_inline)) long scramble(long n)
{
	return n * counter + STEP;
}

__attribute__((noipa)) void callee(void) { counter++; }

__attribute__((noipa, cold)) void complain(void) { counter--; }

void elsewhere(void);

void hot(long n)
{
	counter = scramble(n);
	callee();
	if (n == 42) {
		complain();
		counter = 7;
	}
	elsewhere();
	counter = n;
}
