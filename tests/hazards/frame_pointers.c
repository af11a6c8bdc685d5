// A walk over frame pointers, as allocators and sanitizers make, finds the real callers.
// flags: -fno-omit-frame-pointer -rdynamic
// needs: sse2
// calls: outer=1 middle=1 inner=1
// edges: main>outer=1 outer>middle=1 middle>inner=1
#include "hazard.h"
#include <dlfcn.h>

TRACED void inner(void)
{
	void **frame = __builtin_frame_address(0);
	for (int i = 0; i < 3; i++, frame = frame[0]) {
		Dl_info info;
		SAY("#%d %s\n", i,
		    dladdr(frame[1], &info) && info.dli_sname ? info.dli_sname : "?");
	}
}

TRACED void middle(void)
{
	inner();
}
TRACED void outer(void)
{
	middle();
}

int main(void)
{
	outer();
}
