// A 512-byte stack is not overrun at a first call, after dlopen() or when the ring is full.
// needs: small-hooks
// plugins: 1
// view: report
// calls: leaf=300003
#include "hazard.h"
#ifndef PLUGIN
#include <dlfcn.h>
#include <pthread.h>
#include <ucontext.h>

#ifdef __x86_64__
#define STACK 512
#else
#define STACK 768 /* there are more registers to save */
#endif
enum { BELOW = 4096, FILL = 0x55 };
static char memory[BELOW + STACK] __attribute__((aligned(16)));
static ucontext_t fiber, host;
static volatile int count, is_waiting, is_loaded;

TRACED void leaf(void)
{
	EFFECT();
}

TRACED void body(void)
{
	leaf();
	is_waiting = 1;
	while (!is_loaded)
		;
	for (int i = 0; i < count; i++)
		leaf();
}

static void prepare(int calls)
{
	count = calls;
	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ .ss_sp = memory + BELOW, .ss_size = STACK };
	fiber.uc_link = &host;
	makecontext(&fiber, body, 0);
}

__attribute__((no_instrument_function)) static void *unhooked(void *unused)
{
	swapcontext(&host, &fiber);
	return unused;
}

int main(void)
{
	pthread_t thread;
	memset(memory, FILL, sizeof memory);
	prepare(1);
	CHECK(pthread_create(&thread, NULL, unhooked, NULL) == 0);
	while (!is_waiting)
		sched_yield();
	CHECK(dlopen("./plugin1.so", RTLD_NOW));
	is_loaded = 1;
	pthread_join(thread, NULL);
	prepare(300000);
	swapcontext(&host, &fiber);
	for (int i = 0; i < BELOW; i++)
		CHECK(memory[i] == FILL);
}
#else
TRACED void in_plugin(void)
{
	EFFECT();
}
#endif
