/* A computed goto by offsets from a label, as gcc's manual advises for shared libraries. */
#include <stdio.h>

#define NEXT goto *(&&add + offsets[(int)*code++])

__attribute__((noipa)) static long interpret(const char *code)
{
	static const int offsets[] = { &&stop - &&add, 0, &&twice - &&add };
	long value = 0;

	NEXT;
add:
	value++;
	NEXT;
twice:
	value *= 2;
	NEXT;
stop:
	return value;
}

int main(void)
{
	printf("%ld\n", interpret("\1\2\2\1\2"));
}
