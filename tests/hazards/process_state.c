// Descriptors, signal actions, the mask, timers and dlerror() are as they are untraced.
// calls: main=1 step=40000
#include "hazard.h"
#include <dlfcn.h>
#include <fcntl.h>

static volatile int steps;

TRACED void step(void)
{
	steps++;
}

int main(void)
{
	sigset_t mask;
	SAY("dlerror: %s\n", dlerror() ?: "none");
	sigemptyset(&mask);
	sigaddset(&mask, SIGUSR1);
	sigprocmask(SIG_BLOCK, &mask, NULL);
	for (int i = 0; i < 40000; i++)
		step();
	for (int descriptor = 0; descriptor < 1024; descriptor++) {
		if (fcntl(descriptor, F_GETFD) >= 0)
			SAY("descriptor %d\n", descriptor);
	}
	sigprocmask(SIG_BLOCK, NULL, &mask);
	for (int signo = 1; signo < 32; signo++) {
		struct sigaction action;
		CHECK(sigaction(signo, NULL, &action) == 0);
		if (signo != SIGPROF) // which -pg takes when untraced
			SAY("%d: %d %d\n", signo, action.sa_handler == SIG_DFL,
			    sigismember(&mask, signo));
	}
	SAY("%d\n", signal(SIGSEGV, SIG_DFL) == SIG_DFL && signal(SIGSEGV, SIG_IGN) == SIG_DFL);
}
