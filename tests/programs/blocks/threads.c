/*
 * Threads and forked processes race through the same branches. An argument makes it wait for input.
 */
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREADS 3
#define TURNS 300000

static volatile long effect;

__attribute__((noinline)) static void on_third(void)
{
	effect = 3;
}

__attribute__((noinline)) static void on_even(void)
{
	effect = 2;
}

__attribute__((noinline)) static void on_odd(void)
{
	effect = 1;
}

static void *work(void *unused)
{
	static void (*const volatile by_parity[])(void) = { on_even, on_odd };

	for (int i = 0; i < TURNS; i++) {
		if (i % 3 == 0)
			on_third();
		by_parity[i & 1]();
	}
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t threads[THREADS];
	pid_t child = fork();

	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, work, argv);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	if (child && wait(NULL) == child && argc > 1) {
		puts("waiting");
		fflush(stdout);
		getchar();
		work(NULL);
		puts("done");
	}
	return 0;
}
