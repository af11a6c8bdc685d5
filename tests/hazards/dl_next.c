// A library's constructor is traced, and its dlsym(RTLD_NEXT), a tail call, looks past the library.
// flags: -foptimize-sibling-calls -rdynamic -Wl,--no-as-needed -lm
// plugins: 1
// calls: main=1 set_up=3 prepare=3 find_next=3 tear_down=3
// edges: set_up>prepare=3
#include "hazard.h"
#include <dlfcn.h>

#ifdef PLUGIN
static int is_ready;

TRACED static void prepare(void)
{
	is_ready = 1;
}
__attribute__((constructor)) TRACED static void set_up(void)
{
	prepare();
	EFFECT();
}
__attribute__((destructor)) TRACED static void tear_down(void)
{
	SAY("unloading %d\n", is_ready);
}
TRACED void *find_next(const char *name)
{
	return dlsym(RTLD_NEXT, name);
}
#else
int main(void)
{
	for (int round = 0; round < 3; round++) {
		void *plugin = dlopen("$ORIGIN/plugin1.so", RTLD_NOW);
		CHECK(plugin);
		void *(*find_next)(const char *) =
			(void *(*)(const char *))dlsym(plugin, "find_next");
		SAY("%s\n", find_next(round ? "cos" : "find_next") ? "found" : "absent");
		CHECK(dlclose(plugin) == 0);
	}
}
#endif
