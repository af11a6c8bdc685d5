// A timer's handler fills more than a ring and then jumps out of whatever it interrupted.
// view: report
// calls: main=1 spin=20 on_tick=20 count=400000 landed=20
#include "hazard.h"
#include <setjmp.h>
#include <sys/time.h>

static sigjmp_buf escape;
static volatile int counted, is_endless = 1;

TRACED void count(void)
{
	counted++;
}
TRACED void idle(void)
{
	EFFECT();
}
TRACED void landed(void)
{
	EFFECT();
}

TRACED void on_tick(int signo)
{
	for (int i = 0; i < 20000; i++)
		count();
	siglongjmp(escape, signo);
}

TRACED void spin(void)
{
	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 200 }, NULL);
	while (is_endless)
		idle();
}

int main(void)
{
	signal(SIGALRM, on_tick);
	for (volatile int round = 0; round < 20; round++) {
		if (sigsetjmp(escape, 1) == 0)
			spin();
		landed();
	}
	SAY("%d\n", counted);
}
