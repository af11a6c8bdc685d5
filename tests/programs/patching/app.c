/* A small program with known call counts, which uses the library of shapes.c. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int area(int side);

static __attribute__((noinline)) int leaf(int number)
{
	__asm__ volatile("");
	return number + 1;
}

__attribute__((noinline)) int middle(int number)
{
	return leaf(number) * leaf(number + 1) + area(number);
}

int main(int argc, char **argv)
{
	int sum = 0;

	for (int i = 0; i < 3; i++)
		sum += middle(i + argc);
	printf("%d %d\n", sum, getenv(argv[0]) != NULL);
	return 0;
}
