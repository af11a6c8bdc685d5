/* Calls each function that prologues_ARCH.S lists, with 1 to N, and prints what they give. */
#include <stdio.h>
#include <stdlib.h>

extern long (*const listed[])(long);
extern long (*const listed_end[])(long);

int main(int argc, char **argv)
{
	long turns = argc > 1 ? strtol(argv[1], NULL, 10) : 1;

	for (long (*const *function)(long) = listed; function != listed_end; function++) {
		unsigned long sum = 0;

		for (long turn = 1; turn <= turns; turn++)
			sum = sum * 31 + (unsigned long)(*function)(turn % 7 + 1);
		printf("%lx\n", sum);
	}
	return 0;
}
