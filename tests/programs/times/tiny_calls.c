// Most of the time is in heavy(), most of the calls are to tiny(), and nothing ever waits.
// Prints the CPU time of each half in milliseconds: untraced, that is the right answer.
#include <stdio.h>
#include <time.h>

#ifndef TINY_CALLS
#define TINY_CALLS 10000000
#endif
#ifndef HEAVY_STEPS
#define HEAVY_STEPS 100000000
#endif

static double cpu_ms(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

__attribute__((noipa)) unsigned tiny(unsigned x)
{
	return x * 3 + 1;
}

__attribute__((noipa)) unsigned chatty(unsigned x)
{
	for (int i = 0; i < TINY_CALLS; i++)
		x = tiny(x);
	return x;
}

__attribute__((noipa)) unsigned heavy(unsigned x)
{
	for (int i = 0; i < HEAVY_STEPS; i++)
		x = x * x + i;
	return x;
}

int main(void)
{
	double start = cpu_ms();
	unsigned x = chatty(1);
	double middle = cpu_ms();
	heavy(x);
	printf("chatty %.1f\nheavy %.1f\n", middle - start, cpu_ms() - middle);
}
