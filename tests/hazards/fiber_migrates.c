// A fiber is resumed by a new thread each time, and returns through frames that another entered.
// calls: main=1 turn=6 body=1 stage=5 yield=5 after=5
// edges: stage>yield=5
// tasks: after=5 turn=6
#include "hazard.h"
#include <pthread.h>
#include <ucontext.h>

static ucontext_t fiber, host;
static char stack[128 * 1024];

TRACED void yield(void)
{
	swapcontext(&fiber, &host);
}
TRACED void after(int number)
{
	SAY("stage %d\n", number);
}

TRACED void stage(int number)
{
	yield();
	after(number);
}

TRACED void body(void)
{
	for (int number = 0; number < 5; number++)
		stage(number);
}

TRACED void *turn(void *unused)
{
	swapcontext(&host, &fiber);
	return unused;
}

int main(void)
{
	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof stack };
	fiber.uc_link = &host;
	makecontext(&fiber, body, 0);
	for (int i = 0; i < 6; i++) {
		pthread_t thread;
		CHECK(pthread_create(&thread, NULL, turn, NULL) == 0);
		pthread_join(thread, NULL);
	}
}
