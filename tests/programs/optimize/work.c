/* A loop whose common path the compiler was told is rare, and functions that are far apart. */
#define APART __attribute__((noinline, used))
#define FILLER(name) \
	APART void name(void) \
	{ \
		__asm__ volatile(".fill 9000, 1, 0x90"); \
	}

static volatile long sum;

APART void third(long value)
{
	sum += value;
}

FILLER(unused_a)

APART void second(long value)
{
	sum ^= value;
}

FILLER(unused_b)

APART long work(long rounds)
{
	for (long i = 0; i < rounds; i++) {
		if (__builtin_expect(i % 1000 != 999, 0))
			sum += 3;
		else
			second(i);
	}
	third(rounds);
	return sum;
}
