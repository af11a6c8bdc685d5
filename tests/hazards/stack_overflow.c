// The stack overflows, often inside a hook, and a handler on another stack jumps out each time.
// needs: native
// view: report
// calls: main=1 attempt=8 on_overflow=8 survive=8
#include "hazard.h"
#include <alloca.h>
#include <pthread.h>
#include <setjmp.h>

static sigjmp_buf escape;
static volatile int is_endless = 1;

TRACED void on_overflow(int signo)
{
	siglongjmp(escape, signo);
}
TRACED void survive(int round)
{
	SAY("survived %d\n", round);
}

TRACED int descend(int depth)
{
	int below = is_endless ? descend(depth + 1) : 0;
	EFFECT();
	return below + depth;
}

TRACED void attempt(int round)
{
	volatile char *shift = alloca(16 * round + 1);
	*shift = 0;
	if (sigsetjmp(escape, 1) == 0)
		descend(0);
	survive(round);
}

static void *run(void *unused)
{
	static char area[128 * 1024];
	CHECK(sigaltstack(&(stack_t){ .ss_sp = area, .ss_size = sizeof area }, NULL) == 0);
	for (int round = 0; round < 8; round++)
		attempt(round);
	return unused;
}

int main(void)
{
	pthread_t thread;
	pthread_attr_t attributes;
	sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = on_overflow, .sa_flags = SA_ONSTACK },
		  NULL);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 256 * 1024);
	CHECK(pthread_create(&thread, &attributes, run, NULL) == 0);
	pthread_join(thread, NULL);
}
