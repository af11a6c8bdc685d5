// A process that may not make code writable loads a library and starts itself again.
// needs: native
// plugins: 1
// calls: main=2 use=1 entry=1 inner=1
// edges: use>entry=1 entry>inner=1
#include "hazard.h"
#include <dlfcn.h>
#include <sys/prctl.h>

#ifdef PLUGIN
TRACED static int inner(void)
{
	EFFECT();
	return 1;
}
TRACED int entry(void)
{
	return inner() + 10;
}
#else
enum { SET_MDWE = 65, REFUSE_EXEC_GAIN = 1 }; // since Linux 6.3

TRACED int use(void)
{
	return ((int (*)(void))dlsym(dlopen("./plugin1.so", RTLD_NOW), "entry"))();
}

int main(int argc, char **argv)
{
	if (argc == 1) {
		prctl(SET_MDWE, REFUSE_EXEC_GAIN, 0L, 0L, 0L);
		signal(SIGPROF, SIG_IGN); // -pg's timer outlives exec, but its handler does not
		execl(argv[0], argv[0], "again", (char *)NULL);
	}
	SAY("%d\n", use());
}
#endif
