/* In a 32-bit program, musl's headers give dlsym() this name: see libmcount/forward.c. */
#include "libmcount/lookup.h"
#include "libmcount/patching/loader.h"

void *forward___dlsym_time64(void);
void *forward___dlsym_time64(void)
{
	static void *next;

	loader_rescan();
	return lookup_next(&next, "__dlsym_time64");
}
