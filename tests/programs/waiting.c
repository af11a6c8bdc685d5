/* Each letter of the argument is a way to leave the processor, or a signal to raise. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define ROUND_TRIPS 3000

static int there[2], back[2];

static void nap(void)
{
	usleep(30000);
}

static void work(void)
{
}

static void *named_thread(void *name)
{
	pthread_setname_np(pthread_self(), name);
	nap();
	return NULL;
}

static void *echo(void *unused)
{
	for (char byte; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;)
		;
	return unused;
}

static void play_ping_pong(void)
{
	pthread_t thread;
	char byte = 0;

	if (pipe(there) || pipe(back) || pthread_create(&thread, NULL, echo, NULL))
		abort();
	for (int i = 0; i < ROUND_TRIPS; i++) {
		if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
			abort();
		work();
	}
	close(there[1]);
	pthread_join(thread, NULL);
}

static long preemptions(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nivcsw;
}

/* Shares one processor with a child until it has been pushed off. */
static void compete(void)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
	pid_t rival = fork();

	if (!rival) {
		for (;;)
			;
	}
	for (long before = preemptions(); preemptions() == before;)
		sched_yield();
	kill(rival, SIGKILL);
	waitpid(rival, NULL, 0);
}

int main(int argc, char **argv)
{
	pthread_t thread;

	for (const char *step = argc > 1 ? argv[1] : ""; *step; step++) {
		switch (*step) {
		case 'n':
			nap();
			break;
		case 'w':
			work();
			break;
		case 't':
			pthread_create(&thread, NULL, named_thread, "sleeper");
			pthread_join(thread, NULL);
			break;
		case 'f':
			if (!fork()) {
				nap();
				exit(0);
			}
			wait(NULL);
			break;
		case 'x':
			execl(argv[0], argv[0], step + 1, NULL);
			abort();
		case 'p':
			play_ping_pong();
			break;
		case 'c':
			compete();
			break;
		default:
			raise(*step == '1' ? SIGUSR1 : *step == '2' ? SIGUSR2 : SIGRTMIN + 1);
		}
	}
	return 0;
}
