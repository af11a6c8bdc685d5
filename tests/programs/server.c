/*
 * server THREADS LIBRARY [ROOT]: as a server does, gives up root and perhaps its root directory,
 * and only then opens a library and starts its threads.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define NOBODY 65534

static pthread_barrier_t all_alive;
static void (*serve)(void);

static void *worker(void *unused)
{
	pthread_barrier_wait(&all_alive);
	serve();
	return unused;
}

int main(int argc, char **argv)
{
	unsigned count = (unsigned)strtoul(argv[1], NULL, 10);
	pthread_t threads[count];

	if ((argc > 3 && (chroot(argv[3]) || chdir("/"))) || setgid(NOBODY) || setuid(NOBODY))
		return 1;
	serve = dlsym(dlopen(argv[2], RTLD_NOW), "serve");
	/* From here on, no descriptor can be had. */
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, 0 });
	pthread_barrier_init(&all_alive, NULL, count);
	for (unsigned i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, worker, NULL);
	for (unsigned i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	puts("served");
}
