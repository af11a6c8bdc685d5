// Children that take the path their parent has taken before, at once or after a call of their own.
// calls: main=1 split=5 detour=2 carry_on=9 step=9
// edges: carry_on>step=9
// tasks: carry_on=5
#include "hazard.h"
#include <sys/wait.h>

static volatile int rounds = 5; // so that the loop is not unrolled

TRACED void step(void)
{
	EFFECT();
}
TRACED void detour(void)
{
	EFFECT();
}

TRACED void carry_on(void)
{
	step();
	EFFECT();
}

TRACED pid_t split(int round)
{
	pid_t child = round ? fork() : -1;

	if (child == 0 && round % 2)
		detour();
	return child;
}

int main(void)
{
	for (int round = 0; round < rounds; round++) {
		pid_t child = split(round);

		carry_on();
		if (child == 0)
			_exit(0);
		CHECK(!round || waitpid(child, NULL, 0) == child);
	}
}
