/*
 * A timer's handler interrupts hooks, at any instruction under `qemu -singlestep`. With
 * `untraced_.*` left so and --throttle, it makes a counted call: that writes cells, but leaves the
 * ring's head where it was. Prints its rounds, the signals and the restarts that sequences.c made.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>

#define KEPT __attribute__((noipa))

enum { MICROSECONDS = 40 };

__attribute__((weak)) volatile unsigned restarts;
static volatile unsigned signals;
static volatile int is_armed;

KEPT long leaf(long number)
{
	return number + 1;
}

KEPT long jumps(long number)
{
	return leaf(number);
}

KEPT long counted(long number)
{
	return jumps(number) + 1;
}

/* A function whose arguments are recorded is never throttled. */
KEPT long timed(long number)
{
	return number + 2;
}

KEPT long untraced_helper(void)
{
	return counted(0) + 1;
}

static void untraced_handler(int number)
{
	(void)number;
	untraced_helper();
	signals++;
	is_armed = 0;
}

int main(int argc, char **argv)
{
	unsigned rounds = 0, wanted = argc > 1 ? (unsigned)strtoul(argv[1], NULL, 10) : 1;

	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = untraced_handler }, NULL);
	/* More than a ring holds, so the recorder has had its say. */
	for (; rounds < 8000; rounds++)
		untraced_helper();
	for (unsigned spread = 1; signals < wanted;) {
		unsigned first = rounds, delay = MICROSECONDS + (unsigned)rand() % spread;

		is_armed = 1;
		setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = delay }, NULL);
		do {
			untraced_helper();
			timed(rounds++);
		} while (is_armed);
		/* However slow the emulator, the signals have to fall all over a round. */
		if (rounds == first + 1)
			spread++;
		else if (spread > 1)
			spread--;
	}
	printf("%u %u %u\n", rounds, signals, restarts);
	return 0;
}
