/* Four threads serve 4,000 requests under one lock, and one request sleeps while it holds that. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#define THREADS 4
#define REQUESTS 4000
#define SLOW_REQUEST 1777
#define KEPT __attribute__((noipa))

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t all_started;
static long table[64];
static atomic_int next_request;
static atomic_bool is_flushing, next_has_come;

KEPT static void flush_table(void)
{
	is_flushing = 1;
	printf("%d\n", gettid());
	while (!next_has_come)
		sched_yield();
	usleep(400000);
}

KEPT static void store(int key, long value)
{
	if (key == SLOW_REQUEST + 1)
		next_has_come = 1;
	pthread_mutex_lock(&table_lock);
	table[key % 64] += value;
	if (key == SLOW_REQUEST)
		flush_table();
	pthread_mutex_unlock(&table_lock);
}

KEPT static long parse(int id)
{
	long hash = id;
	for (int i = 0; i < 200; i++)
		hash = (hash * 31 + i) % 1000003;
	return hash;
}

KEPT static int handle(int id)
{
	store(id, parse(id));
	return 200;
}

static void *serve(void *unused)
{
	pthread_setname_np(pthread_self(), "worker");
	pthread_barrier_wait(&all_started);
	for (int id; (id = next_request++) < REQUESTS;) {
		/* Two threads meet here, so that the next request is sure to be held up. */
		while ((id == SLOW_REQUEST && next_request == id + 1) ||
		       (id == SLOW_REQUEST + 1 && !is_flushing))
			usleep(100);
		handle(id);
	}
	return unused;
}

int main(void)
{
	pthread_t threads[THREADS];
	pthread_barrier_init(&all_started, NULL, THREADS);
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, serve, NULL);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
