/* Four workers answer 4,000 requests. Request 1377 sleeps while it holds the lock that all need. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

enum { WORKERS = 4, REQUESTS = 4000, SLOW_REQUEST = 1377 };

pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static volatile int sink;
static volatile int is_stalled, latecomers;

void parse(int id)
{
	for (int i = 0; i < 500 + id % 7 * 300; i++)
		sink = i;
}

void flush_log(void)
{
	is_stalled = 1;
	usleep(200000);
}

void update(int id)
{
	pthread_mutex_lock(&table_lock);
	if (id == SLOW_REQUEST)
		flush_log();
	pthread_mutex_unlock(&table_lock);
}

void audit(void)
{
	usleep(300000);
}

int handle_request(int id)
{
	parse(id);
	update(id);
	if (id == SLOW_REQUEST)
		audit();
	return id % 2 ? 200 : 404;
}

/* The other workers meet the slow request at their next, however they are scheduled. */
void *worker(void *first)
{
	char name[16];
	snprintf(name, sizeof(name), "worker-%d", *(int *)first);
	pthread_setname_np(pthread_self(), name);
	for (int id = *(int *)first; id < REQUESTS; id += WORKERS) {
		if (id > SLOW_REQUEST && id < SLOW_REQUEST + WORKERS) {
			__sync_fetch_and_add(&latecomers, 1);
			while (!is_stalled)
				usleep(1000);
		}
		while (id == SLOW_REQUEST && latecomers < WORKERS - 1)
			usleep(1000);
		handle_request(id);
	}
	return NULL;
}

int main(void)
{
	static int firsts[WORKERS] = { 0, 1, 2, 3 };
	pthread_t threads[WORKERS];
	for (int i = 0; i < WORKERS; i++)
		pthread_create(&threads[i], NULL, worker, &firsts[i]);
	for (int i = 0; i < WORKERS; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
