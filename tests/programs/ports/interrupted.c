/*
 * Unwinds from a timer's handler, which is traced too. Under `qemu -singlestep` that interrupts
 * any instruction. Prints how many walks were cut short, and how many rounds of calls it made.
 */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unwind.h>

#ifdef PROBES
#include <sys/sdt.h>
#else
#define STAP_PROBE(provider, name)
#endif

#define TRACED __attribute__((noinline))

enum { MICROSECONDS = 100 };

static uintptr_t root;
static volatile unsigned cut, signals;
static volatile int is_armed;

static _Unwind_Reason_Code look_for_root(struct _Unwind_Context *context, void *last)
{
	*(uintptr_t *)last = _Unwind_GetIP(context);
	return *(uintptr_t *)last == root ? _URC_END_OF_STACK : _URC_NO_REASON;
}

TRACED void count_signal(void)
{
	signals++;
}

static void on_timer(int number)
{
	uintptr_t last = 0;

	(void)number;
	_Unwind_Backtrace(look_for_root, &last);
	if (last != root && !cut++)
		fprintf(stderr, "cut at %p\n", (void *)last);
	count_signal();
	is_armed = 0;
}

TRACED long leaf(long number)
{
	__asm__ volatile("");
	STAP_PROBE(test, leaf);
	return number + 1;
}

long (*volatile hooked)(long) = leaf;

TRACED long jumps(long number)
{
	return hooked(number);
}

TRACED long framed(long number)
{
	long sum = jumps(number);

	STAP_PROBE(test, framed);
	return sum + labs(number);
}

TRACED unsigned work(unsigned wanted)
{
	unsigned rounds = 0;

	root = (uintptr_t)__builtin_return_address(0);
	while (signals < wanted) {
		is_armed = 1;
		setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = MICROSECONDS },
			  NULL);
		do
			framed(rounds++);
		while (is_armed);
	}
	return rounds;
}

int main(int argc, char **argv)
{
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_timer }, NULL);
	unsigned rounds = work(argc > 1 ? (unsigned)strtoul(argv[1], NULL, 10) : 1);

	printf("%u %u\n", cut, rounds);
	return 0;
}
