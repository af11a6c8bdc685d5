// Children of clone(CLONE_VM), which share their parent's thread pointer, run beside the parent.
// needs: native
// calls: work=5 leaf=100000 quit=1
// edges: work>leaf=100000 main>work=2
// tasks: work=4
#include "hazard.h"
#include <sched.h>
#include <sys/wait.h>

static char stacks[3][64 * 1024] __attribute__((aligned(16)));

TRACED void leaf(void)
{
	EFFECT();
}
TRACED void quit(void)
{
	_exit(7);
}

TRACED int work(void *quits)
{
	for (int i = 0; i < 20000; i++)
		leaf();
	if (quits)
		quit();
	return 7;
}

int main(void)
{
	pid_t children[] = {
		clone(work, stacks + 1, CLONE_VM | SIGCHLD, NULL),
		clone(work, stacks + 2, CLONE_VM | SIGCHLD, "quits"),
		clone(work, stacks + 3, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL),
	};
	work(NULL);
	for (int i = 0, status; i < 3; i++)
		CHECK(waitpid(children[i], &status, 0) == children[i] && WEXITSTATUS(status) == 7);
	work(NULL);
}
