/* Serves a request for each byte of its input, and answers with that byte. */
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STEPS = 100000, SLOW_US = 400000 };

static void step(void)
{
}

static void first_steps(void)
{
	step();
}

static void last_step(void)
{
}

static void crash(void)
{
	raise(SIGSEGV);
}

static void handle(char request)
{
	if (request == 's')
		usleep(SLOW_US);
	for (int i = 0; request == 'b' && i < STEPS; i++)
		step();
	if (request == 'c' || (request == 'k' && !fork()))
		crash();
	if (request == 'k')
		wait(NULL);
	last_step();
}

static void serve(void)
{
	for (char request; read(STDIN_FILENO, &request, 1) == 1;) {
		handle(request);
		if (write(STDOUT_FILENO, &request, 1) != 1)
			return;
	}
}

static void *idle(void *started)
{
	pthread_barrier_wait(started);
	pause();
	return NULL;
}

int main(void)
{
	pthread_barrier_t started;
	pthread_t thread;

	pthread_barrier_init(&started, NULL, 2);
	pthread_create(&thread, NULL, idle, &started);
	pthread_barrier_wait(&started);
	first_steps();
	serve();
	return 0;
}
