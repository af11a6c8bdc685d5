/* live_threads N: N threads, all alive at once, each call leaf() once. */
#include <pthread.h>
#include <stdlib.h>

static pthread_barrier_t all_alive;

__attribute__((noipa)) static void leaf(void)
{
	__asm__ volatile("");
}

static void *run(void *unused)
{
	pthread_barrier_wait(&all_alive);
	leaf();
	pthread_barrier_wait(&all_alive);
	return unused;
}

int main(int argc, char **argv)
{
	unsigned count = (unsigned)strtoul(argv[argc - 1], NULL, 10);
	pthread_t threads[count];
	pthread_attr_t small;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 65536);
	pthread_barrier_init(&all_alive, NULL, count);
	for (unsigned i = 0; i < count; i++) {
		if (pthread_create(&threads[i], &small, run, NULL))
			return 1;
	}
	for (unsigned i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}
