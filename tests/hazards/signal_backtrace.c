// A backtrace from a timer's handler reaches the root of the stack, whichever instruction it interrupts.
// needs: async-unwinding
// view: report
// calls: main=1
#include "hazard.h"
#include <execinfo.h>
#include <sys/time.h>

static void *root;
static volatile int taken, cut;

static void on_timer(int number)
{
	void *frames[64];
	(void)number;
	cut += frames[backtrace(frames, 64) - 1] != root;
	taken++;
}

TRACED void leaf(void)
{
	EFFECT();
}
TRACED void middle(void)
{
	leaf();
}

int main(void)
{
	void *frames[64];
	root = frames[backtrace(frames, 64) - 1];
	signal(SIGALRM, on_timer);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 500 }, { 0, 500 } }, NULL);
	while (taken < 500)
		middle();
	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
	CHECK(cut == 0);
}
