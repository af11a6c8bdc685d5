/* A second file for layout.c, with a static of the same name. */
extern volatile int sink;

__attribute__((noinline)) static void util(int value)
{
	if (value < 0)
		sink = sink * 11 + value;
	sink = value;
}

void other(int value)
{
	util(value);
	sink = 6;
}
