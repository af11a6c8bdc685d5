/* Does what each line of its input says, and answers "done". The last word is a number of requests.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static volatile long total;
static const char *own_path;
static jmp_buf escape;
static pthread_mutex_t big_lock = PTHREAD_MUTEX_INITIALIZER;

APART long parse(const char *word, long number)
{
	return total + (long)strlen(word) + number;
}

APART void request(long number)
{
	total = parse("get", number) & 0xffff;
}

APART void *requests(void *count)
{
	for (long i = 0; i < (long)count; i++)
		request(i);
	return NULL;
}

APART void slow_request(long ms)
{
	usleep((unsigned)ms * 1000);
	total++;
}

APART void spin(long rounds)
{
	while (rounds--)
		total++;
}

APART void *take_lock(void *unused)
{
	pthread_mutex_lock(&big_lock);
	pthread_mutex_unlock(&big_lock);
	return unused;
}

APART void jump_out(void)
{
	longjmp(escape, 1);
}

APART void *wait_for_ever(void *unused)
{
	for (;;)
		pause();
	return unused;
}

APART void use_plugin(long count)
{
	void *plugin = dlopen("./plugin.so", RTLD_NOW);

	for (long i = 0; i < count; i++)
		((void (*)(void))dlsym(plugin, "plugin_request"))();
	dlclose(plugin);
}

static void *serve_and_exit(void *unused);

APART void obey(const char *order, long count)
{
	pthread_t thread;

	if (!strcmp(order, "call")) {
		requests((void *)count);
	} else if (!strcmp(order, "slow")) {
		slow_request(count);
	} else if (!strcmp(order, "thread")) {
		pthread_create(&thread, NULL, requests, (void *)count);
		pthread_join(thread, NULL);
	} else if (!strcmp(order, "spin")) {
		spin(count);
	} else if (!strcmp(order, "contend")) {
		pthread_mutex_lock(&big_lock);
		const pthread_mutex_t unwanted = big_lock;

		pthread_create(&thread, NULL, take_lock, NULL);
		/* A waiter leaves its mark in the mutex. */
		while (!memcmp((const char *)&big_lock, (const char *)&unwanted, sizeof(unwanted)))
			sched_yield();
		slow_request(count);
		pthread_mutex_unlock(&big_lock);
		pthread_join(thread, NULL);
	} else if (!strcmp(order, "dumpable")) {
		prctl(PR_SET_DUMPABLE, count);
	} else if (!strcmp(order, "idler")) {
		pthread_create(&thread, NULL, wait_for_ever, NULL);
	} else if (!strcmp(order, "plugin")) {
		use_plugin(count);
	} else if (!strcmp(order, "jump")) {
		if (!setjmp(escape))
			jump_out();
	} else if (!strcmp(order, "crash")) {
		*(volatile int *)count = 0;
	} else if (!strcmp(order, "leave")) {
		pthread_create(&thread, NULL, serve_and_exit, NULL);
		pthread_exit(NULL);
	} else if (!strcmp(order, "become")) {
		execl(own_path, own_path, NULL);
	} else if (!strcmp(order, "hand-over")) {
		/* The child serves from here on. */
		if (fork())
			_exit(wait(NULL) < 0);
	} else if (fork()) {
		wait(NULL);
	} else {
		char text[32];

		sprintf(text, "%ld", count);
		if (!strcmp(order, "exec"))
			execl(own_path, own_path, text, NULL);
		requests((void *)count);
		_exit(0);
	}
}

APART void serve(void)
{
	char line[64], order[64];
	int length = 0;

	while (write(STDOUT_FILENO, "done\n", 5) == 5 &&
	       read(STDIN_FILENO, line, sizeof(line)) > 0) {
		sscanf(line, "%63s%n", order, &length);
		obey(order, strtol(line + length, NULL, 10));
	}
}

static void *serve_and_exit(void *unused)
{
	serve();
	exit(unused != NULL);
}

int main(int argc, char **argv)
{
	own_path = argv[0];
	if (argc > 1)
		requests((void *)strtol(argv[1], NULL, 10));
	else
		serve();
	return total < 0;
}
