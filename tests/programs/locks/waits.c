/* Each scenario makes victim() wait in one way, for a thread or process that runs a culprit. */
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))

static struct {
	long count;
	pthread_mutex_t lock;
} account = { 0, PTHREAD_MUTEX_INITIALIZER };
static pthread_mutex_t outer = PTHREAD_MUTEX_INITIALIZER, inner = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t index_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t is_ready = PTHREAD_COND_INITIALIZER;
static mtx_t c11_lock;
static struct {
	sem_t tickets;
	atomic_bool victim_has_come;
} * shared;
static pthread_t other;
static atomic_int stage;

KEPT static void dawdle(void)
{
	while (!shared->victim_has_come)
		usleep(200);
	usleep(150000);
}

static void await_stage(int wanted)
{
	while (stage < wanted)
		usleep(200);
}

KEPT static void victim(void (*wait)(void))
{
	shared->victim_has_come = 1;
	wait();
	__asm__ volatile("");
}

/* Starts a culprit, and returns once that has raised the stage. */
static void start(void *(*culprit)(void *))
{
	int next = stage + 1;
	pthread_create(&other, NULL, culprit, NULL);
	await_stage(next);
}

#define HOLDER(name, take, give) \
	KEPT static void *name(void *unused) \
	{ \
		take; \
		stage++; \
		dawdle(); \
		give; \
		return unused; \
	}

HOLDER(hold_account, pthread_mutex_lock(&account.lock), pthread_mutex_unlock(&account.lock))
HOLDER(hold_inner, pthread_mutex_lock(&inner), pthread_mutex_unlock(&inner))
HOLDER(hold_c11, mtx_lock(&c11_lock), mtx_unlock(&c11_lock))
HOLDER(read_index, pthread_rwlock_rdlock(&index_lock), pthread_rwlock_unlock(&index_lock))
HOLDER(write_index, pthread_rwlock_wrlock(&index_lock), pthread_rwlock_unlock(&index_lock))
HOLDER(post_ticket, (void)0, sem_post(&shared->tickets))
HOLDER(just_end, (void)0, (void)0)

KEPT static void *signal_ready(void *unused)
{
	stage++;
	dawdle();
	pthread_mutex_lock(&outer);
	stage++;
	pthread_mutex_unlock(&outer);
	pthread_cond_signal(&is_ready);
	return unused;
}

KEPT static void *signal_and_keep_mutex(void *unused)
{
	stage++;
	pthread_mutex_lock(&outer);
	stage++;
	pthread_cond_broadcast(&is_ready);
	dawdle();
	pthread_mutex_unlock(&outer);
	return unused;
}

KEPT static void *hold_outer_for_inner(void *unused)
{
	pthread_mutex_lock(&outer);
	stage++;
	pthread_mutex_lock(&inner);
	pthread_mutex_unlock(&inner);
	pthread_mutex_unlock(&outer);
	return unused;
}

KEPT static void *end_process(void *unused)
{
	stage++;
	dawdle();
	_exit(0);
	return unused;
}

static void lock_account(void)
{
	pthread_mutex_lock(&account.lock);
}

static void lock_account_briefly(void)
{
	struct timespec deadline;
	clock_gettime(CLOCK_MONOTONIC, &deadline);
	deadline.tv_nsec += 30000000;
	deadline.tv_sec += deadline.tv_nsec / 1000000000;
	deadline.tv_nsec %= 1000000000;
	pthread_mutex_clocklock(&account.lock, CLOCK_MONOTONIC, &deadline);
}

static void lock_outer(void)
{
	pthread_mutex_lock(&outer);
}

static void lock_c11(void)
{
	mtx_lock(&c11_lock);
}

static void lock_to_read(void)
{
	pthread_rwlock_rdlock(&index_lock);
}

static void lock_to_write(void)
{
	pthread_rwlock_wrlock(&index_lock);
}

static void await_ready(void)
{
	while (stage < 2)
		pthread_cond_wait(&is_ready, &outer);
}

static void take_ticket(void)
{
	sem_wait(&shared->tickets);
}

static void join_other(void)
{
	pthread_join(other, NULL);
}

static const struct scenario {
	const char *name;
	void *(*culprit)(void *);
	void (*wait)(void);
} scenarios[] = {
	{ "mutex", hold_account, lock_account },
	{ "timeout", hold_account, lock_account_briefly },
	{ "c11", hold_c11, lock_c11 },
	{ "read", write_index, lock_to_read },
	{ "write", read_index, lock_to_write },
	{ "condition", signal_ready, await_ready },
	{ "condition-mutex", signal_and_keep_mutex, await_ready },
	{ "semaphore", post_ticket, take_ticket },
	{ "process", NULL, take_ticket },
	{ "join", just_end, join_other },
	{ "chain", hold_outer_for_inner, lock_outer },
	{ "deadlock", hold_outer_for_inner, lock_outer },
};

int main(int argc, char **argv)
{
	const struct scenario *scenario = scenarios;
	while (strcmp(scenario->name, argv[argc - 1]) != 0)
		scenario++;
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	sem_init(&shared->tickets, !scenario->culprit, 0);
	mtx_init(&c11_lock, mtx_plain);
	if (scenario->wait == await_ready)
		pthread_mutex_lock(&outer);
	if (!strcmp(scenario->name, "chain"))
		start(hold_inner);
	if (!strcmp(scenario->name, "deadlock")) {
		pthread_mutex_lock(&inner);
		start(end_process);
	}
	if (scenario->culprit)
		start(scenario->culprit);
	else if (!fork())
		_exit(post_ticket(NULL) != NULL);
	victim(scenario->wait);
	if (!scenario->culprit)
		wait(NULL);
	else if (scenario->wait != join_other)
		join_other();
	return 0;
}
