/* A computed goto, as in Lua's interpreter. */
#include <stdio.h>

__attribute__((noinline)) static long interpret(const char *code)
{
	static const void *const labels[] = { &&stop, &&add, &&twice };
	long value = 0;

	goto *labels[(int)*code++];
add:
	value++;
	goto *labels[(int)*code++];
twice:
	value *= 2;
	goto *labels[(int)*code++];
stop:
	return value;
}

int main(int argc, char **argv)
{
	(void)argv;
	printf("%ld\n", interpret(argc > 1 ? "\1" : "\1\2\2\1\2"));
}
