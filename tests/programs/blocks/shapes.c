/* Runs the functions of shapes.s, and some that a compiler gives tables and cold parts. */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))
#define SIGNALS 10000

typedef long shape(long number);

shape live_state, takes_flags, counted_loop, loops_to_its_start, computed_jump, dense_calls,
	returns_to_last_byte, falls_into_next, jumps_into_another, reads_own_address, holds_data;

static jmp_buf escape;
static volatile long effect;
static volatile sig_atomic_t ticks;

KEPT __attribute__((cold)) static void rarely(long number)
{
	effect += number;
}

KEPT static void leaves_if_odd(long number)
{
	if (number & 1)
		longjmp(escape, 1);
}

/* One case is reached both from the table and from a call that does not always return. */
KEPT static long switches(long number)
{
	switch (number % 7) {
	case 0:
		effect += 2;
		__attribute__((fallthrough));
	case 1:
		leaves_if_odd(number);
		__attribute__((fallthrough));
	case 2:
		return effect * 3;
	case 3:
		rarely(number);
		return effect;
	case 4:
		return number ^ effect;
	case 5:
		rarely(-number);
		return 5;
	default:
		return -1;
	}
}

KEPT static long catches(long number)
{
	return setjmp(escape) ? 100 : switches(number);
}

KEPT static long interprets(long number)
{
	static const void *const steps[] = { &&halve, &&triple, &&stop };
	long turns = 0;

	goto *steps[number < 2 ? 2 : number & 1];
triple:
	number = 3 * number + 1;
halve:
	number /= 2;
	turns++;
	goto *steps[number < 2 ? 2 : number & 1];
stop:
	return turns;
}

KEPT static unsigned long run_shapes(void)
{
	static shape *const shapes[] = {
		live_state,	    takes_flags,       counted_loop,	     loops_to_its_start,
		computed_jump,	    dense_calls,       returns_to_last_byte, falls_into_next,
		jumps_into_another, reads_own_address, holds_data,	     catches,
		interprets,
	};
	unsigned long sum = 0;

	effect = 0;
	for (size_t i = 0; i < sizeof(shapes) / sizeof(*shapes); i++) {
		for (long number = 0; number < 16; number++)
			sum = sum * 31 + (unsigned long)shapes[i](number);
	}
	return sum;
}

static void on_alarm(int number)
{
	(void)number;
	if (++ticks < SIGNALS)
		ualarm(20, 0);
}

/* With an argument it repeats them, while signals overwrite what lies below the red zone. */
int main(int argc, char **argv)
{
	struct sigaction action = { .sa_handler = on_alarm };
	unsigned long sum = run_shapes();

	if (argc > 1 && argv[1] && !sigaction(SIGALRM, &action, NULL)) {
		on_alarm(SIGALRM);
		while (ticks < SIGNALS) {
			if (run_shapes() != sum)
				return 1;
		}
	}
	printf("%lx\n", sum);
	return 0;
}
