// Children made without fork's handlers, while another thread is busy, get rings of their own.
// needs: native
// calls: main=1 split=4 child_work=4 step=4000 busy=1
// edges: child_work>step=4000
// tasks: child_work=4
#include "hazard.h"
#include <pthread.h>
#include <sys/syscall.h>
#include <sys/wait.h>

TRACED void step(void)
{
	EFFECT();
}
TRACED void tick(void)
{
	EFFECT();
}

TRACED void *busy(void *unused)
{
	for (int i = 0; i < 20000; i++)
		tick();
	return unused;
}

TRACED void child_work(void)
{
	for (int i = 0; i < 1000; i++)
		step();
}

TRACED pid_t split(int round)
{
	return round % 2 ? _Fork() : (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
}

int main(void)
{
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, busy, NULL) == 0);
	for (int round = 0; round < 4; round++) {
		int status;
		pid_t child = split(round);
		if (child == 0) {
			child_work();
			_exit(round);
		}
		CHECK(waitpid(child, &status, 0) == child);
		SAY("%d\n", WEXITSTATUS(status));
	}
	pthread_join(thread, NULL);
}
