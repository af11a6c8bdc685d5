// Two threads that have no other events resume one fiber by turns, each time at another depth.
// calls: body=1 descend=1000 yield=400 leaf=399
// edges: descend>yield=400 descend>leaf=399 body>descend=400 descend>descend=600
// tasks: leaf=2
#include "hazard.h"
#include <pthread.h>
#include <semaphore.h>
#include <ucontext.h>

static ucontext_t fiber, host;
static sem_t turns[2];
static char stack[64 * 1024];

TRACED void leaf(void)
{
	EFFECT();
}
TRACED void yield(void)
{
	swapcontext(&fiber, &host);
}

TRACED void descend(int depth)
{
	if (depth) {
		descend(depth - 1);
	} else {
		yield();
		leaf();
	}
	EFFECT();
}

TRACED void body(void)
{
	for (int round = 0;; round++)
		descend(round % 4);
}

static void *work(void *argument)
{
	long me = (long)argument;
	for (int i = 0; i < 200; i++) {
		sem_wait(&turns[me]);
		swapcontext(&host, &fiber);
		sem_post(&turns[!me]);
	}
	return NULL;
}

int main(void)
{
	pthread_t threads[2];
	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof stack };
	makecontext(&fiber, body, 0);
	sem_init(&turns[0], 0, 1);
	sem_init(&turns[1], 0, 0);
	for (long i = 0; i < 2; i++)
		CHECK(pthread_create(&threads[i], NULL, work, (void *)i) == 0);
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
}
