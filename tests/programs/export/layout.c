/*
 * A program with known counts for the optimisers. With no arguments, work() runs 100 times and
 * never calls rare(); with one, it always does. REVISED changes the control flow of sift(), and
 * REWRITTEN that of the hottest functions.
 */
#define KEEP __attribute__((noinline))
#ifdef REVISED
#define REVISION(value) \
	if ((value) == 12345) \
	sink = sink * 3 + 1
#else
#define REVISION(value)
#endif
#ifdef REWRITTEN
#define REWRITE(value) \
	if ((value) == 12345) \
	sink = sink * 5 + 1
#else
#define REWRITE(value)
#endif

volatile int sink;
void other(int value);

KEEP void rare(int value)
{
	sink -= value;
}

KEEP void leaf(int value)
{
	REWRITE(value);
	sink += value;
}

KEEP static void util(int value)
{
	sink ^= value;
}

KEEP void often(int value)
{
	sink |= value;
}

KEEP void seldom(int value)
{
	sink &= value;
}

void (*volatile handlers[])(int) = { seldom, often };

static inline __attribute__((always_inline)) void inlined(int value)
{
	leaf(value);
	sink = 1;
}

KEEP void jumper(int value)
{
	sink = 2;
	leaf(value);
}

KEEP void work(int value, int is_rare)
{
	REWRITE(value);
	util(value);
	if (is_rare) {
		rare(is_rare);
		sink = 3;
	} else {
		inlined(value);
	}
	handlers[value % 10 != 0](value);
	jumper(value);
	sink = 4;
}

/* A hot loop without calls. */
KEEP void sift(int count)
{
	for (int i = 0; i < count; i++) {
		REVISION(i);
		if (i == -sink - 1000000)
			sink = sink * 7 + i;
		else if (i % 8 == 0)
			sink = 5;
	}
}

int main(int argc, char **argv)
{
	for (volatile int i = 0; i < 100; i++)
		work(i, argc > 1);
	for (volatile int i = 0; i < 7; i++)
		other(i);
	sift(200 * argc);
	return !argv;
}
