// One thread looks up symbols while another forks children that do so too.
// needs: loader
// calls: main=1 spawn=60 in_child=60
// tasks: in_child=60
#include "hazard.h"
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_int is_done;

static void *look_up(void *library)
{
	while (!is_done)
		(void)dlsym(library, "getpid");
	return NULL;
}

TRACED int in_child(void *library)
{
	alarm(10);
	return !dlsym(library, "getppid");
}

TRACED int spawn(void *library)
{
	int status;

	if (!fork())
		_exit(in_child(library));
	wait(&status);
	return status;
}

int main(void)
{
	void *library = dlopen("libc.so.6", RTLD_NOW);
	pthread_t thread;
	int status = 0;

	pthread_create(&thread, NULL, look_up, library);
	for (int i = 0; i < 60 && !status; i++)
		status = spawn(library);
	is_done = 1;
	pthread_join(thread, NULL);
	SAY("status %d\n", status);
	return 0;
}
