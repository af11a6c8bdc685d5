/* `floor N` reads the cycle counter twice, N times: the least that exact times can cost. */
#include <stdlib.h>
#include <x86intrin.h>

int main(int argc, char **argv)
{
	for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left; left--) {
		__asm__ volatile("" : : "r"(__rdtsc()));
		__asm__ volatile("" : : "r"(__rdtsc()));
	}
	return 0;
}
