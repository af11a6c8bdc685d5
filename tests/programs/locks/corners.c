/* Prints the results of the cases in which trying a lock first could make a difference. */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <threads.h>
#include <unistd.h>

#define SHOW(call) \
	do { \
		errno = EXDEV; \
		int result = call; \
		printf("%s = %d, errno %d\n", #call, result, errno); \
	} while (0)

static pthread_mutex_t robust, plain = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static sem_t tickets;
static long count;

static void *die_holding(void *unused)
{
	pthread_mutex_lock(&robust);
	return unused;
}

static void *be_cancelled_at_free_semaphore(void *unused)
{
	pthread_cancel(pthread_self());
	sem_wait(&tickets);
	return unused;
}

static void unlock(void *mutex)
{
	pthread_mutex_unlock(mutex);
}

static void *be_cancelled_waiting(void *unused)
{
	pthread_mutex_lock(&plain);
	pthread_cleanup_push(unlock, &plain);
	pthread_cancel(pthread_self());
	pthread_cond_wait(&never, &plain);
	pthread_cleanup_pop(1);
	return unused;
}

static void *post_later(void *unused)
{
	usleep(10000);
	sem_post(&tickets);
	return unused;
}

static void *add(void *unused)
{
	for (int i = 0; i < 20000; i++) {
		pthread_mutex_lock(&plain);
		count++;
		pthread_mutex_unlock(&plain);
	}
	return unused;
}

static int is_cancelled(void *(*function)(void *))
{
	pthread_t thread;
	void *result;
	pthread_create(&thread, NULL, function, NULL);
	pthread_join(thread, &result);
	return result == PTHREAD_CANCELED;
}

int main(void)
{
	static const struct timespec past = { 1, 0 }, bad = { 1, -1 };
	pthread_mutex_t checked = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
	pthread_mutex_t recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
	pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
	pthread_mutexattr_t attributes;
	pthread_t threads[4];
	mtx_t timed;

	for (int i = 0; i < 2; i++) {
		SHOW(pthread_mutex_lock(&checked));
		SHOW(pthread_mutex_lock(&recursive));
	}
	for (int i = 0; i < 3; i++) {
		SHOW(pthread_mutex_unlock(&checked));
		SHOW(pthread_mutex_unlock(&recursive));
	}
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&robust, &attributes);
	SHOW(is_cancelled(die_holding));
	SHOW(pthread_mutex_lock(&robust));
	SHOW(pthread_mutex_unlock(&robust));
	for (int i = 0; i < 2; i++)
		SHOW(pthread_mutex_timedlock(&robust, &past));

	SHOW(pthread_mutex_clocklock(&plain, CLOCK_BOOTTIME, &past));
	SHOW(pthread_rwlock_timedwrlock(&rwlock, &bad));
	SHOW(pthread_rwlock_clockrdlock(&rwlock, CLOCK_BOOTTIME, &past));
	SHOW(pthread_rwlock_timedwrlock(&rwlock, &past));
	SHOW(pthread_rwlock_rdlock(&rwlock));
	mtx_init(&timed, mtx_timed);
	for (int i = 0; i < 2; i++)
		SHOW(mtx_timedlock(&timed, &past));

	sem_init(&tickets, 0, 1);
	SHOW(sem_timedwait(&tickets, &bad));
	SHOW(is_cancelled(be_cancelled_at_free_semaphore));
	for (int i = 0; i < 2; i++)
		SHOW(sem_timedwait(&tickets, &past));
	pthread_create(threads, NULL, post_later, NULL);
	SHOW(sem_wait(&tickets));
	SHOW(pthread_join(threads[0], NULL));
	SHOW(pthread_join(pthread_self(), NULL));
	SHOW(is_cancelled(be_cancelled_waiting));

	for (int i = 0; i < 4; i++)
		pthread_create(&threads[i], NULL, add, NULL);
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
	SHOW((int)count);
	return 0;
}
