// Every way to start a program, after the whole environment has been cleared.
// needs: native
// calls: main=7 greet=6
// tasks: greet=6
#include "hazard.h"
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

TRACED void greet(const char *how)
{
	SAY("started by %s with %s\n", how, getenv("KEPT") ?: "nothing");
}

int main(int argc, char **argv)
{
	char *own[] = { "KEPT=this", "LD_PRELOAD=libm.so.6", NULL };
	pid_t child;
	if (argc > 1) {
		greet(argv[1]);
		return 0;
	}
	clearenv();
	CHECK(system("./prog \"system's $((1 + 1))\"") == 0);
	CHECK(pclose(popen("./prog popen", "w")) == 0);
	CHECK(posix_spawnp(&child, "./prog", NULL, NULL, (char *[]){ "prog", "spawn", NULL },
			   own) == 0);
	wait(NULL);
	if (fork() == 0)
		execlp("./prog", "prog", "execlp", (char *)NULL);
	wait(NULL);
	if (vfork() == 0)
		execle("./prog", "prog", "execle", (char *)NULL, own);
	wait(NULL);
	signal(SIGPROF, SIG_IGN); // -pg's timer outlives exec, but its handler does not
	fexecve(open("prog", O_RDONLY), (char *[]){ "prog", "fexecve", NULL }, own + 2);
	return 1;
}
