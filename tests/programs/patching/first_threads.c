/* Threads race through first calls and the removal of jumps, with their own SIGTRAP handler. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define THREADS 4

#define STEP(name) \
	static __attribute__((noinline)) long name(long number) \
	{ \
		__asm__ volatile(""); \
		return number * 3 + __COUNTER__; \
	}
#define RUN(name) number = name(number) % 1000003;
#define TEN(each, prefix) \
	each(prefix##0) each(prefix##1) each(prefix##2) each(prefix##3) each(prefix##4) \
		each(prefix##5) each(prefix##6) each(prefix##7) each(prefix##8) each(prefix##9)
#define ALL(each) TEN(each, step1) TEN(each, step2) TEN(each, step3) TEN(each, step4)

ALL(STEP)

static pthread_barrier_t start;

static void *work(void *result)
{
	long number = 1;

	pthread_barrier_wait(&start);
	for (int turn = 0; turn < 20000; turn++) {
		ALL(RUN)
	}
	*(long *)result = number;
	return NULL;
}

static void on_trap(int number)
{
	_exit(number);
}

int main(void)
{
	pthread_t threads[THREADS];
	long results[THREADS];

	signal(SIGTRAP, on_trap);
	pthread_barrier_init(&start, NULL, THREADS);
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, work, &results[i]);
	for (int i = 0; i < THREADS; i++) {
		pthread_join(threads[i], NULL);
		printf("%ld\n", results[i]);
	}
	return 0;
}
