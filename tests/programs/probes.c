/* USDT probes in every kind of place, whose arguments the compiler puts wherever it likes. */
#define _SDT_HAS_SEMAPHORES 1
#include <pthread.h>
#include <stdio.h>
#include <sys/sdt.h>

#define KEEP __attribute__((weak))
#define SEMAPHORE(name) unsigned short shop_##name##_semaphore __attribute__((section(".probes")))

SEMAPHORE(first);
SEMAPHORE(kinds);
SEMAPHORE(memory);
SEMAPHORE(many);
SEMAPHORE(between);
SEMAPHORE(loop);
SEMAPHORE(guarded);
SEMAPHORE(unasked);

long table[4] = { 10, 20, 30, 40 };
int counter = -7;

KEEP void tick(void)
{
	counter++;
}

KEEP void first(void)
{
	STAP_PROBE(shop, first);
}

KEEP void kinds(signed char small, unsigned short medium, int number, const char *text)
{
	STAP_PROBE5(shop, kinds, small, medium, number, text, -5);
}

KEEP void memory(long *items, long index)
{
	STAP_PROBE4(shop, memory, items[1], items[index], counter, table[2]);
}

KEEP void many(long a, long b, long c, long d, long e, long f, long g, long h, long i)
{
	STAP_PROBE12(shop, many, a, b, c, d, e, f, g, h, i, 10, 11, 12);
}

KEEP void between(void)
{
	tick();
	tick();
	STAP_PROBE(shop, between);
	tick();
	counter++;
}

/* A leaf, with its sums in the red zone or in registers that no call would keep. */
KEEP long loop(long count)
{
	volatile long kept[3] = { 1, 2, 3 };
	double real = 0.5;
	long sum = 0;

	for (long i = 0; i < count; i++) {
		STAP_PROBE1(shop, loop, i);
		sum += i * kept[i % 3];
		real += (double)sum;
	}
	return sum + (long)real;
}

static void *in_thread(void *text)
{
	if (shop_guarded_semaphore)
		STAP_PROBE1(shop, guarded, text);
	return NULL;
}

int main(void)
{
	pthread_t thread;

	first();
	kinds(-1, 65535, -1234567, "text");
	memory(table, 3);
	many(1, 2, 3, 4, 5, 6, 7, 8, 9);
	between();
	printf("%ld %d %d\n", loop(3), shop_guarded_semaphore, shop_unasked_semaphore);
	STAP_PROBE(shop, unasked);
	return pthread_create(&thread, NULL, in_thread, "on") || pthread_join(thread, NULL);
}
