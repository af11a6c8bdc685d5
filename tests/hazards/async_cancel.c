// Asynchronous cancellation runs the clean-up handler, whichever instruction it interrupts.
// flags: -fexceptions
// needs: async-unwinding
// view: report
// calls: tidy=100
#include "hazard.h"
#include <pthread.h>

static volatile int running, cleaned;

TRACED void leaf(void)
{
	EFFECT();
}
TRACED void tidy(void *unused)
{
	(void)unused;
	cleaned++;
}

TRACED void grind(void)
{
	pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
	for (running = 1;;)
		leaf();
}

void (*volatile may_unwind)(void) = grind;

static void *run(void *unused)
{
	pthread_cleanup_push(tidy, NULL);
	may_unwind();
	pthread_cleanup_pop(0);
	return unused;
}

int main(void)
{
	for (int i = 0; i < 100; i++) {
		pthread_t thread;
		running = 0;
		pthread_create(&thread, NULL, run, NULL);
		while (!running)
			usleep(20);
		pthread_cancel(thread);
		pthread_join(thread, NULL);
	}
	CHECK(cleaned == 100);
}
