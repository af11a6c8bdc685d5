/* One program for the recorder's tests: `scenario NAME [NUMBER...]` acts out the named scenario. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRACED __attribute__((noinline, used))
#define EFFECT() __asm__ volatile("" ::: "memory")

static long numbers[2];
static volatile sig_atomic_t is_interrupted;
static pthread_barrier_t all_alive;

TRACED void step(void)
{
	EFFECT();
}

TRACED void steps(long count)
{
	for (long i = 0; i < count; i++)
		step();
	EFFECT();
}

static void say(const char *text)
{
	puts(text);
	fflush(stdout);
}

TRACED void await_input(void)
{
	say("waiting");
	getchar();
}

/* Steps, waits for a line or the end of the input, and steps again. */
TRACED void pause_between(void)
{
	steps(numbers[0]);
	await_input();
	steps(numbers[1]);
	say("done");
}

TRACED void leave(void)
{
	steps(numbers[1]);
	say("leaving");
	exit((int)numbers[0]);
}

TRACED void raise_signal(void)
{
	steps(numbers[1]);
	raise((int)numbers[0]);
	EFFECT();
}

__attribute__((no_instrument_function)) TRACED void unhooked_store(volatile int *address)
{
	*address = 1;
}

TRACED void fault(void)
{
	static int *volatile nowhere;

	unhooked_store(nowhere);
	EFFECT();
}

TRACED void overflow(void)
{
	if (!is_interrupted)
		overflow();
	EFFECT();
}

static void on_interrupt(int number)
{
	is_interrupted += number == SIGINT;
}

TRACED void until_interrupted(void)
{
	signal(SIGINT, on_interrupt);
	say("waiting");
	while (!is_interrupted)
		usleep(1000);
	usleep(100000);
	steps(numbers[0]);
	printf("%d interrupts\n", is_interrupted);
}

TRACED void *worker(void *unused)
{
	steps(numbers[1]);
	pthread_barrier_wait(&all_alive);
	pthread_barrier_wait(&all_alive);
	return unused;
}

/* Waits for input with all the threads alive, and again when all have ended. */
TRACED void threads(void)
{
	pthread_t all[numbers[0]];

	pthread_barrier_init(&all_alive, NULL, (unsigned)numbers[0] + 1);
	for (long i = 0; i < numbers[0]; i++) {
		if (pthread_create(&all[i], NULL, worker, NULL))
			abort();
		pthread_setname_np(all[i], "named");
	}
	pthread_barrier_wait(&all_alive);
	await_input();
	pthread_barrier_wait(&all_alive);
	for (long i = 0; i < numbers[0]; i++)
		pthread_join(all[i], NULL);
	await_input();
}

/* Every other child runs this program anew. */
TRACED void processes(void)
{
	for (long i = 0; i < numbers[0]; i++) {
		if (fork()) {
			wait(NULL);
			continue;
		}
		steps(numbers[1]);
		if (i % 2)
			execl("/proc/self/exe", "scenario", "nothing", (char *)NULL);
		_exit(0);
	}
}

TRACED void nothing(void)
{
	EFFECT();
}

TRACED void linger(void)
{
	if (!fork()) {
		setsid();
		pause_between();
	}
}

/* Overwrites a part of the recorder's rings, from offset numbers[1] on, with seed numbers[0]. */
TRACED void scribble(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[512];

	srandom((unsigned)numbers[0]);
	/* Several times what a ring holds, so that most are read before any can be damaged. */
	steps(100000);
	while (fgets(line, sizeof(line), maps)) {
		char *dash;
		unsigned long start = strtoul(line, &dash, 16), end = strtoul(dash + 1, NULL, 16);

		for (int round = 0;
		     strstr(line, "tracer-session") && end - start > (16 << 20) && round < 50;
		     round++) {
			steps(3000);
			for (int i = 0; i < 20000; i++)
				((char *)start)[numbers[1] + random() % (i % 8 ? 500000 : 64)] =
					(char)random();
		}
	}
	say("done");
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*act)(void);
	} scenarios[] = {
		{ "pause", pause_between }, { "exit", leave },
		{ "raise", raise_signal },  { "fault", fault },
		{ "overflow", overflow },   { "interrupt", until_interrupted },
		{ "threads", threads },	    { "processes", processes },
		{ "nothing", nothing },	    { "linger", linger },
		{ "scribble", scribble },
	};

	for (int i = 2; i < argc && i < 4; i++)
		numbers[i - 2] = strtol(argv[i], NULL, 10);
	for (size_t i = 0; argc > 1 && i < sizeof(scenarios) / sizeof(*scenarios); i++) {
		if (!strcmp(argv[1], scenarios[i].name)) {
			scenarios[i].act();
			return 0;
		}
	}
	return 2;
}
