/*
 * For `tracer diff`. Arguments: the number of keys, the number of buckets, and whether to check
 * each key twice. -DEXTRA adds a call to the comparison.
 */
#include <pthread.h>
#include <stdlib.h>

#define KEPT __attribute__((noinline))

static int next[4096], heads[256], checks_twice;
static volatile int sink;

KEPT void leaf(int key)
{
	for (int i = 0; i < 20; i++)
		sink = key;
}

KEPT void weigh(int key)
{
	leaf(key);
	sink = 0;
}

KEPT void compare(int key)
{
	weigh(key); /* usual */
#ifdef EXTRA
	weigh(key + 1); /* extra */
#endif
	sink = 0;
}

KEPT void check(int key)
{
	weigh(key);
	if (checks_twice) /* parting */
		weigh(key); /* second check */
	sink = 0;
}

KEPT void insert(int key, int buckets)
{
	for (int at = heads[key % buckets]; at; at = next[at]) /* chain */
		sink = at;
	next[key] = heads[key % buckets];
	heads[key % buckets] = key;
}

static void *work(void *rounds)
{
	for (long i = 0; i < (long)rounds; i++)
		compare(0);
	return NULL;
}

int main(int argc, char **argv)
{
	int buckets = (int)strtol(argv[2], NULL, 10);

	checks_twice = (int)strtol(argv[3], NULL, 10);
	for (int key = (int)strtol(argv[1], NULL, 10); key > 0; key--) {
		insert(key, buckets);
		compare(key);
		check(key);
	}
	/* Each further argument is a thread's rounds. */
	for (int i = 4; i < argc; i++) {
		pthread_t thread;

		pthread_create(&thread, NULL, work, (void *)strtol(argv[i], NULL, 10));
		pthread_join(thread, NULL);
	}
	return getenv("FAIL") != NULL;
}
